"""An ONNX Runtime session that reads and writes preallocated torch tensors, on torch's stream."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.onnx.model_file import onnx, onnxruntime
from uncertainty_monitor.estimate.settings import Settings

_CPU, _CUDA, _TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
#: These make the host wait for a value, which a CUDA graph cannot hold.
_UNCAPTURABLE = {"Compress", "If", "Loop", "NonMaxSuppression", "NonZero", "Scan", "Unique"}
_ONLY_FATAL = 4


def require_provider(settings: Settings, device: torch.device, providers: list[str]) -> None:
    """ONNX Runtime only warns when it goes on without the GPU."""
    if device.type == "cpu" and settings.tensorrt:
        raise InputError("tensorrt needs a GPU, but the device is cpu")
    wanted = _CPU if device.type == "cpu" else _TENSORRT if settings.tensorrt else _CUDA
    if wanted not in providers:
        raise InputError(
            f"ONNX Runtime {onnxruntime.__version__} cannot use {wanted}. Install the extra onnx-gpu in place of onnx, "
            f"with the CUDA{' and TensorRT' * settings.tensorrt} libraries that it was built for, or set device to cpu"
        )


def session_options() -> Any:
    """Idle threads sleep, and errors are raised without being logged as well."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.inter_op.allow_spinning", "0")
    return options


def torch_type(value: onnx.ValueInfoProto) -> torch.dtype:
    """The type of a tensor's elements."""
    return torch.from_numpy(np.empty(0, onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type))).dtype


def _current_stream(device: torch.device) -> torch.cuda.Stream | None:
    return torch.cuda.current_stream(device) if device.type == "cuda" else None


class Session:
    """Each call reads `given`, which must be contiguous, and overwrites `outputs`."""

    def __init__(
        self, model: onnx.ModelProto, given: dict[str, Tensor], settings: Settings, device: torch.device
    ) -> None:
        self._given, self._settings, self._device = given, settings, device
        self._types = {each.name: each.type.tensor_type.elem_type for each in (*model.graph.input, *model.graph.output)}
        self._stream = _current_stream(device)
        shared = self._stream is not None and self._stream.cuda_stream != 0
        #: Whether a call is the launch of one CUDA graph.
        self.captured = shared and _UNCAPTURABLE.isdisjoint(node.op_type for node in model.graph.node)
        try:
            self._open(model)
        except Exception:
            if not self.captured:
                raise
            # It refuses a CUDA graph if a node is left to another provider, and fails to capture a kernel that makes
            # the host wait. Any other failure comes again.
            self.captured = False
            self._open(model)

    def __call__(self) -> None:
        """Run once."""
        if self._stream is not None and not self.captured:
            self._bind_inputs()
        self._session.run_with_iobinding(self._binding, self._options)

    def _open(self, model: onnx.ModelProto) -> None:
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), session_options(), self._providers(), enable_fallback=False
        )
        require_provider(self._settings, self._device, self._session.get_providers())
        self._binding, self._options = self._session.io_binding(), onnxruntime.RunOptions()
        self.outputs: tuple[Tensor, ...] = tuple(
            torch.empty(shape, dtype=torch_type(value), device=self._device)
            for value, shape in zip(model.graph.output, self._output_shapes(), strict=True)
        )
        for value, tensor in zip(model.graph.output, self.outputs, strict=True):
            self._binding.bind_output(*self._place(value.name, tensor))
        if self.captured:
            self()  # The first run warms up and captures.
            # What follows on the stream waits by itself, so the host need not.
            self._options.add_run_config_entry("disable_synchronize_execution_providers", "1")

    def _providers(self) -> list[Any]:
        if self._stream is None:
            return [_CPU]
        half = any(tensor.dtype == torch.float16 for tensor in self._given.values())
        shared = {"device_id": str(self._stream.device.index), "user_compute_stream": str(self._stream.cuda_stream)}
        if not self._settings.tensorrt:
            # Tensor cores convolve float16 with the channels last.
            return [(_CUDA, {**shared, "enable_cuda_graph": str(int(self.captured)), "prefer_nhwc": str(int(half))})]
        tensorrt = {"trt_cuda_graph_enable": str(self.captured), "trt_fp16_enable": str(half)}
        return [(_TENSORRT, {**shared, **tensorrt}), (_CUDA, shared)]

    def _bind_inputs(self) -> None:
        """An input that a node on the CPU reads is copied as it is bound, without regard to the stream."""
        if self._stream is not None:
            self._stream.synchronize()
        for name, tensor in self._given.items():
            self._binding.bind_input(*self._place(name, tensor))

    def _output_shapes(self) -> list[list[int]]:
        """A file need not state them, so run it once, outside any CUDA graph."""
        self._bind_inputs()
        for output in self._session.get_outputs():
            self._binding.bind_output(output.name, self._device.type, self._device.index or 0)
        options = onnxruntime.RunOptions()
        options.add_run_config_entry("gpu_graph_id", "-1")
        self._session.run_with_iobinding(self._binding, options)
        shapes = [value.shape() for value in self._binding.get_outputs()]
        self._binding.clear_binding_outputs()
        return shapes

    def _place(self, name: str, tensor: Tensor) -> tuple[Any, ...]:
        element = onnx.helper.tensor_dtype_to_np_dtype(self._types[name])
        return name, tensor.device.type, tensor.device.index or 0, element, tuple(tensor.shape), tensor.data_ptr()
