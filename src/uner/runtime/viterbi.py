"""Decoding tag logits into well-formed spans, each with its marginal probability.

Tag 0 is O. Label k has the tags B = 2k + 1 and I = 2k + 2. I may follow only B or I of its label.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

# A token with at least this probability of O is fixed to O. The rest form short runs that are decoded independently.
OUTSIDE_PRUNING_THRESHOLD = 0.995
_BEGIN, _INSIDE = np.s_[..., 1::2], np.s_[..., 2::2]


class ScoredSpans(NamedTuple):
    """Parallel arrays of shape (spans,), in token order."""

    starts: Ints
    ends: Ints
    label_ids: Ints
    probabilities: Floats


def count_tags(label_count: int) -> int:
    return 2 * label_count + 1


def get_begin_tag_id(label_id: int) -> int:
    return 2 * label_id + 1


def get_inside_tag_id(label_id: int) -> int:
    return 2 * label_id + 2


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def decode_spans(logits: Floats, *, boundary_mask: Bools, preset_entity_mask: Bools) -> ScoredSpans:
    """Return the spans of the most probable well-formed tag sequence, for any number of concatenated texts.

    logits: (tokens, tags). I- tags are disallowed where boundary_mask is True. Tokens where preset_entity_mask is True
    are forced to O.
    """
    scores = log_softmax(logits.astype(np.float64))
    candidates = np.flatnonzero((scores[:, 0] < np.log(OUTSIDE_PRUNING_THRESHOLD)) & ~preset_entity_mask)
    if not len(candidates):
        return ScoredSpans(candidates, candidates, candidates, np.zeros(0))
    scores, is_run_start = scores[candidates], boundary_mask[candidates]
    is_run_start[0] = True
    is_run_start[1:] |= candidates[1:] != candidates[:-1] + 1
    scores[is_run_start, 2::2] = -np.inf
    steps = _group_by_run_position(is_run_start)
    path = _find_best_path(scores, steps)
    forward = _run_forward_pass(scores, steps, np.logaddexp)
    backward, span_end_scores = _run_backward_pass(scores, steps)

    starts = np.flatnonzero((path == 0) | (path % 2 == 1))  # each segment is an O token or a span
    ends = np.append(starts[1:], len(path))
    path_scores = scores[np.arange(len(path)), path]
    path_scores[starts] = forward[starts, path[starts]]
    log_masses = np.add.reduceat(path_scores, starts) + span_end_scores[ends - 1]
    probabilities = np.exp(log_masses - np.logaddexp.reduce(forward[starts] + backward[starts], axis=1)).clip(max=1)
    is_span = path[starts] > 0
    starts, ends = starts[is_span], ends[is_span]
    return ScoredSpans(candidates[starts], candidates[ends - 1] + 1, path[starts] // 2, probabilities[is_span])


def _group_by_run_position(is_run_start: Bools) -> list[Ints]:
    """Return the indices of all second tokens of a run, then of all third tokens, and so on."""
    is_continued = np.append(~is_run_start[1:], False)
    steps, indices = [], np.flatnonzero(is_run_start)
    while len(indices := indices[is_continued[indices]] + 1):
        steps.append(indices)
    return steps


def _run_forward_pass(scores: Floats, steps: list[Ints], combine: np.ufunc) -> Floats:
    """Combine the scores of all prefixes that end in each tag: np.maximum for Viterbi, np.logaddexp for marginals."""
    table = scores.copy()
    for indices in steps:
        previous = table[indices - 1]
        incoming = np.empty_like(previous)
        incoming[:] = combine.reduce(previous, axis=1, keepdims=True)
        incoming[_INSIDE] = combine(previous[_BEGIN], previous[_INSIDE])
        table[indices] += incoming
    return table


def _find_best_path(scores: Floats, steps: list[Ints]) -> Ints:
    table = _run_forward_pass(scores, steps, np.maximum)
    path = table.argmax(axis=1)
    for indices in reversed(steps):
        tags = path[indices]
        is_inside = (tags > 0) & (tags % 2 == 0)
        previous, tags = indices[is_inside] - 1, tags[is_inside]
        path[previous] = tags - (table[previous, tags - 1] >= table[previous, tags])
    return path


def _run_backward_pass(scores: Floats, steps: list[Ints]) -> tuple[Floats, Floats]:
    """Return the log mass of all suffixes after each token and tag, and of the suffixes that start with O or B."""
    table, span_end_scores = np.zeros_like(scores), np.zeros(len(scores))
    for indices in reversed(steps):
        following = scores[indices] + table[indices]
        ending = np.logaddexp(following[:, 0], np.logaddexp.reduce(following[_BEGIN], axis=1))
        outgoing = np.empty_like(following)
        outgoing[:, 0] = span_end_scores[indices - 1] = ending
        outgoing[_BEGIN] = outgoing[_INSIDE] = np.logaddexp(ending[:, None], following[_INSIDE])
        table[indices - 1] = outgoing
    return table, span_end_scores
