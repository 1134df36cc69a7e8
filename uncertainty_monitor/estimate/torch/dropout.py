"""Monte Carlo dropout in a torch module's head alone, so that the trunk runs once."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor, nn
from torch.nn import functional
from torch.utils._pytree import tree_leaves, tree_map_only

from uncertainty_monitor.errors import InputError

_DROPOUTS = (nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d, nn.AlphaDropout, nn.FeatureAlphaDropout)
_USUAL_RATE = 0.1


@contextmanager
def head_dropout(head: nn.Module, samples: int, rate: float | None = None) -> Iterator[None]:
    """Within this, a call of the model that holds `head` gives `samples` results for each input, one after another.

    The head's inputs are repeated along their first dimension, if that is as long as the first input's, and the head's
    own dropout is switched on, at `rate` if that is given. A head that has none gets it on those inputs. The model must
    be in eval mode, so that normalisation keeps its running statistics.
    """
    _check(head, samples, rate)
    # Transformers keep a rate as a number, and apply it themselves while they train.
    rates: list[tuple[nn.Module, str]] = [(each, "p") for each in head.modules() if isinstance(each, _DROPOUTS)]
    rates += [(each, "dropout") for each in head.modules() if isinstance(getattr(each, "dropout", None), float)]
    rates = [(module, name) for module, name in rates if getattr(module, name) > 0]
    on_inputs = 0.0 if rates else rate or _USUAL_RATE
    # In eval mode such a layer runs as one fused kernel, which never calls its dropout.
    fused = [each for each in head.modules() if isinstance(each, nn.TransformerEncoderLayer)]

    def repeat(tensor: Tensor) -> Tensor:
        repeated = tensor.repeat_interleave(samples, dim=0)
        return functional.dropout(repeated, on_inputs) if on_inputs and tensor.is_floating_point() else repeated

    def before(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        batches = [each.shape[:1] for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor) and each.ndim]
        if not batches:
            raise InputError("the head is given no tensor to repeat. Choose a module that takes the trunk's features")
        return tree_map_only(
            Tensor, lambda each: repeat(each) if each.shape[:1] == batches[0] else each, (args, kwargs)
        )

    with ExitStack() as undo:

        def change(module: nn.Module, name: str, value: object) -> None:
            undo.callback(setattr, module, name, getattr(module, name))
            setattr(module, name, value)

        undo.callback(head.register_forward_pre_hook(before, with_kwargs=True).remove)
        for module in (*fused, *(module for module, _ in rates)):
            change(module, "training", value=True)
        for module, name in rates if rate else ():
            change(module, name, rate)
        yield


def _check(head: nn.Module, samples: int, rate: float | None) -> None:
    if samples < 1 or not (rate is None or 0 < rate < 1):
        raise InputError(f"samples is {samples} and rate {rate}. Give 1 or more, and a rate between 0 and 1")
    if type(head).forward is nn.Module.forward:
        raise InputError(f"the head is a {type(head).__name__}, which is never called. Choose the module that holds it")
    if head.training:
        raise InputError("the model is in training mode, where a pass changes its batch norm. Call model.eval() first")
