"""The training losses, shared by `uner train` and `nlp.update`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.nn import functional

from ..alignment import IGNORE_INDEX
from ..collation import Batch, Rows
from ..viterbi import Ints
from ..windows import Window
from .pruning import PRUNED_LOGIT

GATE_LOSS_WEIGHT = 1.0


class Distillation(NamedTuple):
    temperature: float
    weight: float


class Targets(NamedTuple):
    tag_ids: Tensor  # (tokens,)
    piece_labels: Tensor  # (rows * pieces,)
    teacher_logits: Tensor | None = None  # (tokens, tags)


def compute_loss(logits: Tensor, tag_ids: Tensor) -> Tensor:
    """Sum the cross-entropy over the tokens that are not IGNORE_INDEX. logits: (tokens, tags). tag_ids: (tokens,)."""
    return functional.cross_entropy(logits, tag_ids, ignore_index=IGNORE_INDEX, reduction="sum")


def compute_distillation_loss(logits: Tensor, teacher_logits: Tensor, distillation: Distillation) -> Tensor:
    """Sum the KL divergence over the tokens whose `teacher_logits` are not NaN. Both tensors are (tokens, tags)."""
    temperature, weight = distillation
    targets = (teacher_logits / temperature).softmax(1).nan_to_num()
    divergences = functional.kl_div((logits / temperature).log_softmax(1), targets, reduction="none").sum(1)
    # A pruned token's logits are constant, and would only inflate the reported loss.
    return weight * temperature**2 * (divergences * (logits[:, -1] != PRUNED_LOGIT)).sum()


def compute_gate_loss(gate_logits: Tensor, piece_labels: Tensor) -> Tensor:
    """Sum the binary cross-entropy over the pieces that are not IGNORE_INDEX. Both tensors are (pieces,)."""
    targets, is_labelled = piece_labels.clamp(min=0).float(), (piece_labels != IGNORE_INDEX).float()
    return GATE_LOSS_WEIGHT * functional.binary_cross_entropy_with_logits(
        gate_logits, targets, is_labelled, reduction="sum"
    )


def label_pieces(windows: Sequence[Window], rows: Rows, batch: Batch[Ints], tag_ids: Ints) -> Ints:
    """Return (rows * pieces,): 1 for a piece of an entity, 0 for any other, and IGNORE_INDEX for a context piece."""
    sequence_ids, piece_count = batch.sequence_ids.ravel(), batch.input_ids.size
    # The last token that starts at or before each piece.
    token_indices = batch.token_piece_indices.searchsorted(np.arange(piece_count), side="right") - 1
    retained_stops = np.array([windows[index].retained_stop for row in rows for index in row])
    is_retained = (token_indices >= 0) & (sequence_ids[batch.token_piece_indices[token_indices]] == sequence_ids)
    is_retained &= batch.position_ids.ravel() < retained_stops[sequence_ids]
    labels = np.where(is_retained, tag_ids[token_indices].clip(max=1), IGNORE_INDEX)
    labels[batch.token_piece_indices[tag_ids > 0]] = 1  # also where a later token of the piece is O
    return labels
