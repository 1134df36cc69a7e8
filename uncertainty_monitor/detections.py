"""One frame of detections, in the same columns whatever message carried it."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

#: A structured array, whose columns are read by name, and one of its rows.
Records: TypeAlias = NDArray[Any]
Record: TypeAlias = Any


class Label(IntEnum):
    """The classes that sources are compared in. The numbers are Autoware's."""

    UNKNOWN = 0
    CAR = 1
    TRUCK = 2
    BUS = 3
    TRAILER = 4
    MOTORCYCLE = 5
    BICYCLE = 6
    PEDESTRIAN = 7
    ANIMAL = 8
    HAZARD = 9
    OVER_DRIVABLE = 10
    UNDER_DRIVABLE = 11


#: Names that need no class map, in lower case.
USUAL_NAMES: dict[str, Label] = {label.name.lower(): label for label in Label} | {
    name: label
    for label, names in {
        Label.CAR: "vehicle van automobile",
        Label.TRUCK: "lorry construction_vehicle",
        Label.BUS: "tram",
        Label.MOTORCYCLE: "motorbike motorcyclist",
        Label.BICYCLE: "bike cyclist bicyclist rider",
        Label.PEDESTRIAN: "person people human person_sitting",
        Label.ANIMAL: "dog cat horse cow sheep deer",
        Label.HAZARD: "barrier cone traffic_cone debris",
    }.items()
    for name in names.split()
}


class Defect(IntEnum):
    """Why a detection in a well-formed message cannot be taken as it is."""

    NONE = 0
    NOT_FINITE = 1
    ZERO_SIZE = 2
    ZERO_QUATERNION = 3
    NO_CLASS = 4
    OUT_OF_RANGE = 5
    #: A 3D box in pixels, with no pose in metres. Its place and size are read as NaN.
    IN_PIXELS = 6


#: One detection. A 3D box is in metres and radians, about its centre. An image box is in pixels: `x` and `y` are its
#: centre, `length` lies along x and `width` along y. NaN in `score`, `aleatoric`, `epistemic` or `variance` means "not
#: stated".
DETECTION = np.dtype(
    [
        ("x", "f8"),
        ("y", "f8"),
        ("z", "f8"),
        ("length", "f8"),
        ("width", "f8"),
        ("height", "f8"),
        ("yaw", "f8"),
        ("score", "f8"),  # 0 to 1
        ("aleatoric", "f8"),  # 0 to 1
        ("epistemic", "f8"),  # 0 to 1
        ("variance", "f8"),  # of the centre, the mean over x and y
        ("label", "i4"),  # a Label
        ("defect", "i4"),  # a Defect
        # Only the writer reads the rest.
        ("id", "i8"),  # the monitor's own, from 1
        ("source", "i4"),  # which source's latest message holds the object's other fields, or -1 for none
        ("index", "i4"),  # the detection's place in that message
        ("moved", "?"),  # whether x, y, z and yaw differ from that message's
    ],
    align=True,
)


class Detections(NamedTuple):
    """One message from one source."""

    #: Nanoseconds, as the header gives them.
    stamp: int
    frame: str
    #: Whether the boxes are in an image and not in space.
    in_image: bool
    rows: Records
    #: How many rows have a defect.
    defects: int
    #: A hash of the boxes and scores alone, the same for two frames that report exactly the same.
    digest: int
    #: The serialized message, and whatever the writer needs to find a row in it.
    data: bytes
    places: Any = None
    #: The predicted probability that the detector is failing on this frame, or 0.
    failure: float = 0.0
