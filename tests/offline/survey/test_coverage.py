from typing import NamedTuple

import numpy as np
import pytest

from tests.offline.recordings import OBJECTS, SECOND, START, write_mcap
from tests.story import transforms
from tests.wire.examples import TF, VISION_2D
from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.config import params
from uncertainty_monitor.detections import DETECTION, Label
from uncertainty_monitor.offline.survey import tracks
from uncertainty_monitor.offline.survey.run import survey
from uncertainty_monitor.wire import ObjectWriter, layout_of

#: Cars parked 4 m to either side, and a pedestrian on the pavement after every second pair.
STREET = [(x + 3 * side + 4j * side, Label.CAR) for x in range(-90, 500, 15) for side in (1, -1)]
STREET += [(x + 9j, Label.PEDESTRIAN) for x in range(-90, 500, 30)]
CARS = [thing for thing in STREET if thing[1] is Label.CAR]


class Detector(NamedTuple):
    range: float = 70.0
    view: float = 360.0
    bearing: float = 0.0
    frame: str = "base_link"
    #: What it calls the classes that it detects.
    calls: tuple = ((Label.CAR, Label.CAR), (Label.PEDESTRIAN, Label.PEDESTRIAN))
    strays: int = 0
    phase: int = 0
    type_name: str = OBJECTS


CARS_ONLY = Detector(calls=((Label.CAR, Label.CAR),))


def detect(detector, things, driven, rng):
    calls = dict(detector.calls)
    places, labels = np.array([place - driven for place, _ in things]), np.array([calls.get(n, -1) for _, n in things])
    bearings = np.angle(places * np.exp(-1j * np.radians(detector.bearing)), deg=True)
    seen = (abs(places) < detector.range) & (abs(bearings) <= detector.view / 2) & (labels >= 0)
    seen &= rng.random(len(places)) < 0.95
    places = np.append(places[seen], rng.uniform(-150, 150, (detector.strays, 2)) @ [1, 1j])
    places += rng.normal(0, 0.05, len(places)) + driven * (detector.frame == "map")
    rows = np.zeros(len(places), DETECTION)
    rows["x"], rows["y"], rows["label"] = places.real, places.imag, [*labels[seen], *[Label.BUS] * detector.strays]
    rows["length"], rows["width"], rows["height"], rows["score"], rows["source"] = 4, 2, 1.5, 0.8, -1
    if "optical" in detector.frame and detector.type_name == OBJECTS:
        rows["x"], rows["y"], rows["z"] = -places.imag, 0.5, places.real
    return rows


@pytest.fixture
def surveyed(tmp_path):
    def survey_of(things=STREET, seconds=30, speed=10, *, tf=True, **detectors):
        rng, messages = np.random.default_rng(0), []
        writers = {name: ObjectWriter(layout_of(each.type_name)) for name, each in detectors.items()}
        for frame in range(10 * seconds):
            now, driven = START + frame * SECOND // 10, speed * frame / 10
            messages += [("/tf", now, transforms(now, "map", "base_link", (driven, 0, 0), (0, 0, 0, 1)))] * tf
            for name, each in detectors.items():
                rows = detect(each, things, driven, rng)
                data = writers[name].write(now + each.phase, each.frame, each.type_name == VISION_2D, rows)
                messages.append((f"/{name}", now, data))
        types = {f"/{name}": each.type_name for name, each in detectors.items()} | {"/tf": TF}
        with Bag(write_mcap(tmp_path / "street.mcap", messages, types)) as bag:
            config, notes = survey(bag)
        (tmp_path / "params.yaml").write_text(params.dump(config, notes))
        return params.load(tmp_path / "params.yaml").sources, " ".join(notes)

    return survey_of


@pytest.mark.parametrize("frame", ["base_link", "lidar", "map"])
@pytest.mark.parametrize("view", [60, 120, 270, 360])
def test_range_view_and_classes_are_those_of_the_detector_despite_its_strays(surveyed, frame, view):
    sources, notes = surveyed(lidar=Detector(view=view, frame=frame, strays=5))
    assert 66 <= sources["lidar"].range <= 70
    # A car that passes 4 m away crosses up to 14 degrees from one frame to the next.
    assert view - 15 <= sources["lidar"].field_of_view <= view + 1
    assert sources["lidar"].classes == ("car", "pedestrian")
    assert "unset" not in notes
    assert "lidar sees" not in notes


def test_a_range_that_is_short_of_the_stopping_distance_gets_a_warning(surveyed):
    sources, notes = surveyed(lidar=Detector(range=25))
    assert 23 <= sources["lidar"].range <= 25
    assert "short of the 57 m" in notes


def test_a_short_bag_shows_nothing(surveyed):
    sources, notes = surveyed(seconds=1, lidar=Detector(range=30, view=90))
    assert (sources["lidar"].range, sources["lidar"].field_of_view, sources["lidar"].classes) == (0, 0, ())
    assert "Left range, field_of_view, classes of lidar unset: the bag shows too few objects" in notes


def test_the_end_of_a_scene_that_stands_still_is_no_edge(surveyed):
    car_park = [(complex(x, y), Label.CAR) for x in range(10, 40, 5) for y in range(-10, 11, 5)]
    sources, notes = surveyed(car_park, speed=0, lidar=Detector())
    assert (sources["lidar"].range, sources["lidar"].field_of_view) == (0, 0)
    assert "too few come or go there" in notes


def test_objects_on_one_side_of_the_road_do_not_narrow_the_view(surveyed):
    sources, _ = surveyed([thing for thing in STREET if thing[0].imag > 0], lidar=Detector())
    assert sources["lidar"].range > 65
    assert sources["lidar"].field_of_view == 0


@pytest.mark.parametrize("bearing", [30, 90, 180])
def test_a_view_that_is_not_about_the_x_axis_is_left_unset(surveyed, bearing):
    sources, notes = surveyed(radar=Detector(view=120, bearing=bearing))
    assert sources["radar"].field_of_view == 0
    assert "not the x axis" in notes


def test_a_depth_camera_gets_its_range_but_no_view(surveyed):
    sources, notes = surveyed(stereo=Detector(range=30, view=80, frame="camera_optical_frame"))
    assert 28 <= sources["stereo"].range <= 30
    assert sources["stereo"].field_of_view == 0
    assert "optical frame" in notes


def test_a_source_in_the_map_is_not_measured_from_the_maps_origin(surveyed):
    sources, notes = surveyed(tf=False, lidar=Detector(frame="map"))
    assert (sources["lidar"].range, sources["lidar"].field_of_view) == (0, 0)
    assert "does not place the vehicle in map" in notes


def test_boxes_in_an_image_give_classes_alone(surveyed):
    sources, _ = surveyed(camera=Detector(view=90, type_name=VISION_2D))
    assert (sources["camera"].range, sources["camera"].field_of_view) == (0, 0)
    assert sources["camera"].classes == ("car", "pedestrian")


def test_pedestrians_are_left_out_only_if_another_source_shows_that_there_were_some(surveyed):
    sources, notes = surveyed(CARS, lidar=Detector(), radar=CARS_ONLY)
    assert sources["lidar"].classes == sources["radar"].classes == ()
    assert "too few pedestrians" in notes
    sources, notes = surveyed(lidar=Detector(), radar=CARS_ONLY)
    assert sources["radar"].classes == ("car",)
    assert "radar detected no pedestrians while another source did" in notes


def test_a_source_whose_unknown_objects_may_be_pedestrians_keeps_every_class(surveyed):
    clusters = Detector(calls=((Label.CAR, Label.CAR), (Label.PEDESTRIAN, Label.UNKNOWN)))
    sources, notes = surveyed(lidar=Detector(), clusters=clusters)
    assert sources["clusters"].classes == ()
    assert "class_map" in notes


def test_sources_of_one_kind_with_the_same_frame_and_stamps_share_a_sensor(surveyed):
    others = {"c": Detector(phase=1), "d": Detector(frame="radar"), "e": Detector(type_name=VISION_2D)}
    sources, notes = surveyed(seconds=2, a=Detector(), b=Detector(), **others)
    assert [source.sensor for source in sources.values()] == ["a", "a", "", "", ""]
    assert "a and b have the same frame and stamps" in notes


def test_only_the_start_of_a_long_bag_is_read(surveyed, monkeypatch):
    monkeypatch.setattr(tracks, "SAMPLE_SECONDS", 2)
    assert surveyed(lidar=Detector(range=30))[0]["lidar"].range == 0
