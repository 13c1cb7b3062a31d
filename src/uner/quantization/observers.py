"""Activation statistics of each linear layer's input, and the quantization parameters that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import torch
from torch import Tensor
from torch.nn import Linear

from uner.runtime.torch_backend.architectures import EncoderModules
from uner.runtime.torch_backend.backend import TorchBackend
from uner.runtime.windows import Window

# Channels up to this quantile of range share one scale, which leaves them headroom for unseen text. A larger scale
# enlarges the channel's weights, and so costs the other weights their precision.
SHARED_SCALE_QUANTILE = 0.95


@dataclass(frozen=True)
class QuantizationParameters:
    """An input x is quantized to the byte round((x - offset) / scale) + zero_point. Tensors are (channels,)."""

    offset: Tensor
    scale: Tensor
    zero_point: int
    mean: Tensor
    covariance: Tensor  # (channels, channels)


class ActivationObserver:
    """A forward pre-hook that accumulates the range, mean and covariance of a linear layer's input."""

    def __init__(self, linear: Linear, *, is_after_gelu: bool) -> None:
        self.is_after_gelu, self.row_count = is_after_gelu, 0
        self.total = linear.weight.new_zeros(linear.in_features, dtype=torch.float64)
        self.minimum, self.maximum = self.total.float() + torch.inf, self.total.float() - torch.inf
        self.second_moments = self.total.float().diag()

    def __call__(self, _: torch.nn.Module, inputs: tuple[Tensor]) -> None:
        rows = inputs[0].float()
        self.minimum, self.maximum = self.minimum.minimum(rows.amin(0)), self.maximum.maximum(rows.amax(0))
        if not self.row_count:
            self.origin = rows.mean(0)  # sums around the mean stay precise for a channel that lies far from 0
        rows = rows - self.origin
        self.total += rows.sum(0)
        self.row_count += len(rows)
        self.second_moments.addmm_(rows.T, rows)

    def compute_parameters(self) -> QuantizationParameters:
        drift = self.total / self.row_count
        offset = torch.zeros_like(self.minimum) if self.is_after_gelu else (self.minimum + self.maximum) / 2
        ranges = self.maximum - offset
        shared_range = max(ranges.quantile(SHARED_SCALE_QUANTILE).item(), 1e-3)
        negative_range = max(-self.minimum.min().item(), 0) if self.is_after_gelu else shared_range
        scale = (shared_range + negative_range) / 254
        covariance = self.second_moments / self.row_count - drift.outer(drift).float()
        scales, mean = scale * (ranges / shared_range).clamp(min=1), self.origin + drift.float()
        return QuantizationParameters(offset, scales, ceil(negative_range / scale), mean, covariance)


def calibrate_activations(
    backend: TorchBackend, modules: EncoderModules, windows: Sequence[Window]
) -> dict[Linear, QuantizationParameters]:
    """Run `windows` in floating point. The parameters of each layer's key also serve its query and value."""
    observers = {
        linear: ActivationObserver(linear, is_after_gelu=linear is layer.output)
        for layer in modules.layers
        for linear in (layer.key, layer.attention_output, layer.intermediate, layer.output)
    }
    hooks = [linear.register_forward_pre_hook(observer) for linear, observer in observers.items()]
    try:
        backend.compute_logits(windows)
    finally:
        for hook in hooks:
            hook.remove()
    return {linear: observer.compute_parameters() for linear, observer in observers.items()}
