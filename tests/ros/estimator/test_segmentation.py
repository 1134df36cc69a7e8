import time

import numpy as np
import pytest

from tests.ros.rig import said

pytest.importorskip("torch")
pytest.importorskip("onnxruntime")

from sensor_msgs.msg import Image
from uncertainty_monitor.msg import MonitorStatus, UncertainDetections

from tests.estimate.cameras import raw, scene
from tests.estimate.segmentation.segmenters import BrokenInTheDark, as_onnx, street
from tests.ros.estimator.test_node import CAMERA, Estimating, write_params
from uncertainty_monitor.estimate.onnx_prepare import add_dropout

pytestmark = pytest.mark.slow


def test_a_segmentations_components_reach_the_monitor_and_its_nan_is_a_stop(rig, tmp_path):
    add_dropout(as_onnx(BrokenInTheDark(), tmp_path / "stock.onnx"), tmp_path / "colours.onnx")
    names = {"classes": "[car, road, pedestrian]", "components": "[car, pedestrian]", "std": "[1.0, 1.0, 1.0]"}
    node = Estimating(rig, params := write_params(tmp_path, model="colours.onnx", layout="segmentation", **names))
    objects = rig.listen(UncertainDetections, "/uncertainty_monitor/objects")
    aleatoric, epistemic = (rig.listen(Image, f"/maps/{name}") for name in ("aleatoric", "epistemic"))
    camera = rig.node.create_publisher(Image, CAMERA, 1)
    rig.start(params=params)
    assert rig.status.mode == MonitorStatus.SAFE_STOP

    def film(image):
        camera.publish(raw(image, "rgb8", time.time_ns()))
        rig.spin(0.05)

    def daylight():
        film(street() ^ scene(len(node.heard), (32, 48)) % 8)  # Exact repeats would be a frozen detector.

    node.until(lambda: rig.status.ready and rig.status.sources[0].healthy and aleatoric and epistemic, daylight)
    node.until(lambda: node.heard and any(sorted(each.label) == ["car", "pedestrian"] for each in objects), daylight)
    assert list(node.heard[0].box) == [16, 12, 12, 8, 32, 15, 4, 10]
    doubt = np.frombuffer(aleatoric[0].data, np.float32).reshape(aleatoric[0].height, aleatoric[0].width)
    assert doubt[15, 32] > doubt[12, 16]
    assert np.frombuffer(epistemic[0].data, np.float32).min() > 0

    def stopped():
        return rig.status.mode == MonitorStatus.SAFE_STOP and "silent" in said(rig.status)

    node.until(lambda: stopped() and node.reports("gives NaN"), lambda: film(street() * 0))
    assert all(message.label for message in node.heard)
