import os
from types import SimpleNamespace

import pytest

pytest.importorskip("onnx")

import torch
from torch import nn

from tests.estimate.onnx import models
from tests.estimate.onnx.models import (
    CLASSES,
    ON_GPU,
    SIZE,
    ULTRALYTICS,
    assert_close,
    assert_same_detections,
    forward,
    images,
    photo,
    stock,
    tiny,
)
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.estimator import Estimator
from uncertainty_monitor.estimate.onnx import session
from uncertainty_monitor.estimate.onnx.model_file import OnnxFile, onnx, onnxruntime
from uncertainty_monitor.estimate.onnx.network import OnnxNetwork, OnnxRunner
from uncertainty_monitor.estimate.onnx.session import session_options
from uncertainty_monitor.estimate.onnx_prepare import add_dropout
from uncertainty_monitor.estimate.pipeline.layouts import LAYOUTS
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.torch.network import Detector

device = models.device
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def yolo(tmp_path_factory):
    return stock(tiny("yolov8"), tmp_path_factory.mktemp("stock") / "yolo.onnx")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_detections_of_the_torch_back_end(tmp_path, layout):
    path = stock(tiny(layout), tmp_path / "model.onnx", {})
    settings = Settings(layout=layout, device="cpu", height=SIZE[0], width=SIZE[1])
    ours = Estimator(settings.model_copy(update={"model": (str(path),)}))(photo())
    assert_same_detections(ours, Estimator(settings, [Detector(tiny(layout))])(photo()))


def test_every_call_overwrites_the_same_tensors(yolo, device):
    run = forward(yolo, "plain", device)
    (first,) = run(images(device))
    for seed in range(1, 5):
        (output,) = run(images(device, seed=seed))
        assert output is first
        assert_close([output], tiny("yolov8")(images(CPU, seed=seed)))


@pytest.mark.parametrize(("batch", "count"), [(1, 9), (4, 9), (4, 1), (0, 9)])
def test_any_batch_serves_any_number_of_images(tmp_path, device, batch, count):
    path = stock(tiny("yolov8"), tmp_path / "m.onnx", dynamic=not batch, given={"images": images(CPU, batch or 1)})
    run = forward(path, "plain", device)
    assert run(images(device, count, seed=1))[0] is run(images(device, count))[0]
    assert_close(run(images(device, count)), tiny("yolov8")(images(CPU, count)))


def test_a_batch_of_one_serves_the_shifted_images(yolo):
    settings = Settings(model=(str(yolo),), method="shifts", device="cpu", height=SIZE[0], width=SIZE[1])
    theirs = Estimator(settings, [Detector(tiny("yolov8"), "yolov8", CLASSES)])(photo())
    assert_same_detections(Estimator(settings)(photo()), theirs)


class BoxesFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.detr = tiny("detr")

    def forward(self, pixels, mask):
        logits, boxes = self.detr(pixels * mask[:, None])
        return boxes, logits * 2, logits


@pytest.mark.parametrize("dynamic", [False, True])
def test_logits_come_before_boxes_and_no_pixel_is_masked(tmp_path, device, dynamic):
    given = {"pixel_values": images(CPU), "pixel_mask": torch.ones(1, *SIZE, dtype=torch.int64)}
    path = stock(
        BoxesFirst(), tmp_path / "m.onnx", {}, dynamic=dynamic, given=given, outputs=["pred_boxes", "other", "logits"]
    )
    assert_close(forward(path, "plain", device)(images(device)), tiny("detr")(images(CPU)))


def test_a_float16_model_takes_float32_images(tmp_path, device):
    path = stock(tiny("yolov8").half(), tmp_path / "m.onnx", given={"images": images(CPU).half()})
    assert_close(forward(path, "plain", device)(images(device)), tiny("yolov8")(images(CPU)), 0.1)


@pytest.mark.parametrize(
    ("metadata", "layout", "classes"),
    [
        (ULTRALYTICS, "yolov8", CLASSES),
        (ULTRALYTICS | {"end2end": "True"}, "yolo_end_to_end", CLASSES),
        (ULTRALYTICS | {"args": "{'batch': 1, 'nms': True}"}, "yolo_end_to_end", CLASSES),
        (ULTRALYTICS | {"description": "Ultralytics YOLOv10n model"}, "yolo_end_to_end", CLASSES),
        (ULTRALYTICS | {"description": "Ultralytics YOLOv10n model", "end2end": "False"}, "yolov8", CLASSES),
        (ULTRALYTICS | {"description": "Ultralytics rt-detr-l model", "end2end": "True"}, "rt_detr", CLASSES),
        (ULTRALYTICS | {"description": "Ultralytics best model trained on rtdetr.yaml"}, "yolov8", CLASSES),
        ({"stride": "32", "names": "['car', 'bus']"}, "yolov5", ("car", "bus")),
        ({"names": "{1: 'bus', 0: 'car'}"}, "", ("car", "bus")),
        ({"names": "[str(1 + 1)]"}, "", ()),
        ({"names": "[" * 5000}, "", ()),
        ({}, "", ()),
    ],
)
def test_model_info_comes_from_the_metadata_alone(yolo, tmp_path, metadata, layout, classes):
    model = onnx.load(yolo)
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, tmp_path / "m.onnx")
    assert OnnxFile(tmp_path / "m.onnx").info == (layout, classes, SIZE, {"plain"}, None)


def test_a_dynamic_model_takes_the_size_of_its_export_unless_another_is_set(tmp_path):
    path = stock(tiny("yolov8"), tmp_path / "m.onnx", dynamic=True)
    assert OnnxNetwork(path, Settings(), CPU).info.size == SIZE
    assert OnnxNetwork(path, Settings(height=32, width=32), CPU).info.size is None


@pytest.mark.parametrize("method", ["softmax", "dropout"])
def test_the_estimator_follows_each_new_image(tmp_path, device, method):
    add_dropout(stock(tiny("detr"), tmp_path / "stock.onnx", {}), tmp_path / "m.onnx")
    shared = {"layout": "detr", "height": SIZE[0], "width": SIZE[1], "compile": False, "rate": 0.02, "samples": 256}
    ours = Estimator(Settings(model=(str(tmp_path / "m.onnx"),), method=method, device=str(device), **shared))
    theirs = Estimator(Settings(device="cpu", **shared), [Detector(tiny("detr"))])
    for seed in range(4):
        assert_same_detections(ours(photo(seed)), theirs(photo(seed)), score=0.06, pixels=1.5, least=0.7)


def unknown_operator(path, yolo):
    model = onnx.load(yolo)
    model.graph.node[0].op_type = "Unheard"
    onnx.save(model, path)


@pytest.mark.parametrize(
    ("write", "reason"),
    [
        (lambda *_: None, "No such file"),
        (lambda path, _: path.mkdir(), "Is a directory"),
        (lambda path, _: path.touch(), "has no graph"),
        (lambda path, _: path.write_text("version https://git-lfs\n"), "cannot be read"),
        (lambda path, yolo: path.write_bytes(yolo.read_bytes()[:5000]), "cannot be read"),
        (lambda path, _: stock(nn.Linear(2, 2), path, given={"words": torch.ones(1, 2)}), "takes .*words"),
        (lambda path, _: stock(tiny("yolov8"), path, ULTRALYTICS | {"task": "pose"}), "its task is 'pose'"),
        (unknown_operator, "cannot run it.*Unheard"),
    ],
)
def test_a_file_that_cannot_be_used_is_one_line(yolo, tmp_path, capfd, write, reason):
    write(tmp_path / "bad.onnx", yolo)
    with pytest.raises(InputError, match=rf"bad\.onnx: .*{reason}") as raised:
        forward(tmp_path / "bad.onnx", "plain", CPU)(images(CPU))
    assert "\n" not in str(raised.value)
    assert not capfd.readouterr().err


def test_a_gpu_that_the_runtime_lacks_is_an_error_that_names_the_extra(yolo, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(InputError, match=r"CUDAExecutionProvider.*onnx-gpu"):
        OnnxNetwork(yolo, Settings(), torch.device("cuda", 0))
    with pytest.raises(InputError, match="tensorrt needs a GPU"):
        OnnxNetwork(yolo, Settings(tensorrt=True), CPU)


@pytest.mark.parametrize("fails", ["never", "to open", "to capture"])
def test_a_model_that_cannot_be_one_cuda_graph_runs_without(yolo, monkeypatch, fails):
    class OnPretendGpu(onnxruntime.InferenceSession):
        def __init__(self, model, options, providers, **more):
            [(_, chosen)] = providers
            self.graphs, self.runs = chosen["enable_cuda_graph"] == "1", 0
            if self.graphs and fails == "to open":
                raise RuntimeError(fails)
            super().__init__(model, options, ["CPUExecutionProvider"], **more)

        def run_with_iobinding(self, binding, options):
            self.runs += 1
            if self.graphs and self.runs > 1 and fails == "to capture":  # The first run only finds the shapes.
                raise RuntimeError(fails)
            super().run_with_iobinding(binding, options)

    stream = SimpleNamespace(cuda_stream=1, device=torch.device("cuda", 0), synchronize=lambda: None)
    monkeypatch.setattr(session, "_current_stream", lambda _: stream)
    monkeypatch.setattr(onnxruntime, "InferenceSession", OnPretendGpu)
    frame = images(CPU)
    run = OnnxRunner(OnnxFile(yolo), "plain", frame.shape, Settings(), CPU)
    assert run.session.captured == (fails == "never")
    assert_close([run(frame)[0]], [tiny("yolov8")(frame)])


def test_the_runtime_neither_spins_nor_reports_home():
    assert session_options().get_session_config_entry("session.intra_op.allow_spinning") == "0"
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


@pytest.mark.parametrize("device", [pytest.param("cuda:0", marks=ON_GPU)], indirect=True)
class TestOnTheGpu:
    def test_a_session_that_fell_back_to_the_cpu_is_refused(self, yolo, device, monkeypatch):
        monkeypatch.setattr(onnxruntime.InferenceSession, "get_providers", lambda _: ["CPUExecutionProvider"])
        with pytest.raises(InputError, match="onnx-gpu"):
            forward(yolo, "plain", device)(images(device))

    def test_results_are_right_while_the_stream_is_busy(self, yolo, device):
        frames = [images(device, seed=seed) for seed in range(6)]
        late, results = torch.zeros_like(frames[0]), []
        run = OnnxRunner(OnnxFile(yolo), "plain", late.shape, Settings(), device)
        assert run.session.captured
        for frame in frames:
            torch.cuda._sleep(50_000_000)  # noqa: SLF001
            results.append(run(late.copy_(frame))[0].clone())
        assert_close(results, [tiny("yolov8")(frame.cpu()) for frame in frames])
