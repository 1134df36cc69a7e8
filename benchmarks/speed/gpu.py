"""Time the estimator beside the usual ways of getting the same uncertainty.

It needs no ROS and downloads nothing: the network is DETR-R50 with random weights. Each figure is the median of
wall-clock times, from the image on the host to the results on the host. With --device cpu it times the methods alone.
"""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import batched_nms, box_convert
from transformers import DetrConfig, DetrForObjectDetection

from uncertainty_monitor.estimate.distillation import training
from uncertainty_monitor.estimate.distillation.teacher import StudentExamples, Teacher
from uncertainty_monitor.estimate.estimator import Estimator
from uncertainty_monitor.estimate.pipeline.layouts import LAYOUTS
from uncertainty_monitor.estimate.pipeline.stages import Postprocessor
from uncertainty_monitor.estimate.postprocess import entropy
from uncertainty_monitor.estimate.postprocess.reduce import Rules, reduce
from uncertainty_monitor.estimate.postprocess.table import Budget
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.torch.network import describe

HEIGHT, WIDTH, SAMPLES = 384, 1248, 10
IMAGE = np.random.default_rng(0).integers(0, 256, (375, 1242, 3), np.uint8)
Jobs = dict[str, Callable[[], object]]


def compare(title: str, jobs: Jobs, rounds: int) -> None:
    """Print each job's time, and its ratio to the first's. They take turns, and each ends by waiting for the device."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(5):
        for name, job in jobs.items():
            job()
            for _ in range(max(rounds // 5, 1)):
                start = time.perf_counter()
                job()
                times[name].append(1e3 * (time.perf_counter() - start))
    print(title)
    medians = {name: statistics.median(each) for name, each in times.items()}
    for name, median in medians.items():
        print(f"  {name:58}{median:10.3f} ms{median / next(iter(medians.values())):8.2f}x", flush=True)


def detr() -> DetrForObjectDetection:
    """DETR-R50 for COCO's classes."""
    torch.manual_seed(0)
    return DetrForObjectDetection(DetrConfig(num_labels=91)).eval()


def eager(model: DetrForObjectDetection, batch: int, passes: int) -> Tensor:
    """Monte Carlo dropout as it is usually written, with the whole network run for each sample."""
    planes = torch.from_numpy(IMAGE).to(model.device).permute(2, 0, 1)[None] / 255
    images = torch.nn.functional.interpolate(planes, (HEIGHT, WIDTH), mode="bilinear").repeat(batch, 1, 1, 1)
    samples = torch.cat([model(images).logits for _ in range(passes)]).softmax(dim=-1)
    return torch.stack(entropy.split(samples)).cpu()


def methods(device: str, names: list[str]) -> None:
    """The torch back end."""
    model, settings = detr(), partial(Settings, device=device, height=HEIGHT, width=WIDTH, samples=SAMPLES)
    jobs: Jobs = {}
    with TemporaryDirectory() as folder:
        student = Path(folder, "student.safetensors")
        if "student" in names:  # What it has learned does not change its cost.
            teacher = Teacher(settings(samples=2, compile=False), [describe(model)])
            training.fit(StudentExamples.joined([teacher.examples(IMAGE)] * 2)).save(student, teacher.trained_for, {})
        for name in names:
            estimator = Estimator(settings(method=name, student=str(student)), [describe(model)])
            estimator(IMAGE)
            jobs[f"ours, {name}"] = partial(estimator, IMAGE)
    reversed_view = np.ascontiguousarray(IMAGE[..., ::-1])[..., ::-1]
    jobs[f"ours, {names[-1]}, from BGR"] = partial(jobs[f"ours, {names[-1]}"].func, reversed_view)
    model.to(device).model.decoder.train()
    jobs["eager float32, one pass"] = partial(eager, model, 1, 1)
    jobs["eager float32, ten passes"] = partial(eager, model, 1, SAMPLES)
    if device != "cpu":
        jobs["eager float32, a batch of ten"] = partial(eager, model, SAMPLES, 1)
    compare(f"DETR-R50 at {HEIGHT}x{WIDTH}, {SAMPLES} samples", jobs, 1 if device == "cpu" else 100)


def onnx(device: str) -> None:
    """The ONNX back end, beside a plain session of a plain export."""
    from uncertainty_monitor.estimate.onnx.model_file import onnxruntime  # noqa: PLC0415 (only this part needs it)
    from uncertainty_monitor.estimate.onnx_prepare import export  # noqa: PLC0415

    provider = "CPUExecutionProvider" if device == "cpu" else "CUDAExecutionProvider"
    if provider not in onnxruntime.get_available_providers():
        print(f"ONNX: not measured, since this onnxruntime has no {provider}")
        return
    with TemporaryDirectory() as folder:
        prepared, plain = Path(folder, "prepared.onnx"), Path(folder, "plain.onnx")
        export(describe(detr()), prepared, (HEIGHT, WIDTH), float16=device != "cpu")
        export(describe(detr()), plain, (HEIGHT, WIDTH), plain=True)
        settings = partial(Settings, model=str(prepared), device=device, samples=SAMPLES)
        jobs: Jobs = {
            f"ours, {name}": partial(Estimator(settings(method=name)), IMAGE) for name in ("softmax", "dropout")
        }
        session = onnxruntime.InferenceSession(plain, providers=[provider])
        assert provider in session.get_providers()  # noqa: S101
        feed = {session.get_inputs()[0].name: np.random.default_rng(0).random((1, 3, HEIGHT, WIDTH), np.float32)}
        jobs["a plain float32 session, run ten times"] = lambda: [session.run(None, feed) for _ in range(SAMPLES)]
        compare(f"The same through ONNX Runtime {onnxruntime.__version__}", jobs, 1 if device == "cpu" else 50)


def yolo_samples(objects: int) -> Tensor:
    """32 samples of YOLOv8's output, with ten anchors on each object."""
    torch.manual_seed(objects)
    boxes = torch.cat([640 * torch.rand(2, 8400), 20 + 80 * torch.rand(2, 8400)])
    logits = torch.randn(80, 8400) - 8
    for anchors in torch.randperm(8400)[: 10 * objects].view(objects, 10):
        boxes[:, anchors] = boxes[:, anchors[:1]] + 2 * torch.randn(4, 10)
        logits[anchors[0] % 80, anchors] = 1 + torch.randn(10)
    return torch.cat([boxes + torch.randn(32, 4, 8400), (logits + torch.randn(32, 80, 8400) / 2).sigmoid()], 1).cuda()


def eager_reduction(samples: Tensor) -> list[Tensor]:
    """The same detections in plain batched torch, with every anchor's uncertainty computed before suppression."""
    boxes, scores = samples[:, :4].mT, samples[:, 4:].mT
    best, labels = scores.mean(dim=0).max(dim=1)
    aleatoric, epistemic = entropy.split(entropy.as_outcomes(scores))
    (chosen,) = (best >= 0.25).nonzero(as_tuple=True)  # noqa: PLR2004
    mean = boxes[:, chosen].mean(dim=0)
    order = batched_nms(box_convert(mean, "cxcywh", "xyxy"), best[chosen], labels[chosen], 0.5)
    kept = chosen[order]
    spread = entropy.covariance(boxes[:, kept], torch.ones_like(boxes[:, kept, 0]))
    return [
        each.cpu()
        for each in (best[kept], aleatoric[kept, labels[kept]], epistemic[kept, labels[kept]], mean[order], spread)
    ]


def reduction() -> None:
    """From samples on the device to detections on the host."""
    layout = LAYOUTS["yolov8"]

    def tabulate(budget: Budget, samples: Tensor) -> Tensor:
        return reduce(layout.decode([samples], (640, 640)), layout, Rules(0.25, 0.5), budget)

    for objects in (20, 50, 150):
        samples, ours = yolo_samples(objects), Postprocessor(tabulate, fuse=True)
        np.testing.assert_allclose(ours(samples).scores, eager_reduction(samples)[0], atol=1e-5)
        jobs: Jobs = {
            "ours": partial(ours, samples),
            "eager": partial(eager_reduction, samples),
            "only their mean (the limit)": lambda samples=samples: (samples.mean(dim=0), torch.cuda.synchronize()),
        }
        compare(f"32 samples of (84, 8400), {objects} objects", jobs, 500)


def main() -> None:
    """Run the parts that are asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--parts", nargs="+", default=["methods", "reduction", "onnx"])
    parser.add_argument(
        "--methods",
        nargs="+",
        default=["softmax", "last_layer", "student", "dropout"],
        help="The first is the one to beat.",
    )
    options = parser.parse_args()
    on_gpu = options.device == "cuda"
    print(
        torch.cuda.get_device_name() if on_gpu else f"{torch.get_num_threads()} CPU threads", "torch", torch.__version__
    )
    with torch.no_grad():
        if "methods" in options.parts:
            methods(options.device, options.methods)
        if on_gpu and "reduction" in options.parts:
            with torch.cuda.stream(torch.cuda.Stream()):
                reduction()
        if "onnx" in options.parts:
            onnx(options.device)


if __name__ == "__main__":
    main()
