"""Token pruning: gates between layers that stop computing the pieces that are surely outside an entity."""

from typing import NamedTuple

import torch
from torch import Tensor

GATE_WIDTH = 64
RANDOM_KEEP_PROBABILITY = 0.03  # in training, so that the upper layers also learn from pieces that the gates prune
PRUNED_LOGIT = -30.0  # of each tag but O, whose logit is 0


class GateLayout(NamedTuple):
    """Pruned pieces stay as keys and values until `drop_after` layers have run, and then leave attention."""

    halt_after: int
    drop_after: int


class Gates(torch.nn.ModuleDict):
    """Maps a layer's index to the gate before it, which predicts the log odds that a piece belongs to an entity."""

    def __init__(self, layout: GateLayout, *, depth: int, width: int) -> None:
        if not 1 <= layout.halt_after <= layout.drop_after:
            raise ValueError(f"halt_after must be in [1, drop_after={layout.drop_after}], got {layout.halt_after}.")
        # A gate before either of the last two layers would cost more than it saves.
        layer_indices = range(layout.halt_after, depth - 2)
        super().__init__({str(index): _build_gate(width) for index in layer_indices})
        self.layout = layout


def _build_gate(width: int) -> torch.nn.Sequential:
    norm = torch.nn.LayerNorm(width, elementwise_affine=False)
    return torch.nn.Sequential(
        norm, torch.nn.Linear(width, GATE_WIDTH), torch.nn.GELU(), torch.nn.Linear(GATE_WIDTH, 1)
    )


def mask_pruned_logits(logits: Tensor, is_active: Tensor) -> Tensor:
    """Force the tag O where `is_active`, of shape (tokens,), is False."""
    outside = (torch.arange(logits.shape[1], device=logits.device) > 0) * PRUNED_LOGIT
    return logits.where(is_active[:, None], outside)
