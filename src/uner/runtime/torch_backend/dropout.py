"""Fast dropout on a CPU, where torch draws a 64-bit number for each element, on one thread."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

LEVEL_COUNT = 2**16


def _apply_fast_dropout(values: torch.Tensor, p: float, training: bool, inplace: bool) -> torch.Tensor:
    """Split each draw into four 16-bit numbers, so `p` is rounded down to a multiple of 1/65,536."""
    if not training or not 0 < p < 1:
        return torch.nn.functional.dropout(values, p, training, inplace)
    count, dropped_level_count = values.numel(), int(p * LEVEL_COUNT)
    draws = torch.empty((count + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    levels = draws.view(torch.int16)[:count].view(values.shape)
    mask = torch.ge(levels, dropped_level_count - LEVEL_COUNT // 2, out=torch.empty_like(values))
    return (values * mask).mul_(LEVEL_COUNT / (LEVEL_COUNT - dropped_level_count))


class FastDropout(TorchFunctionMode):
    """Replaces torch.nn.functional.dropout within its context."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (_apply_fast_dropout if func is torch.nn.functional.dropout else func)(*args, **(kwargs or {}))
