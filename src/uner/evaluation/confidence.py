"""Calibration of span scores."""

from collections.abc import Sequence

BIN_COUNT = 10


def compute_expected_calibration_error(outcomes: Sequence[tuple[float, bool]]) -> float | None:
    """Return the mean gap between score and accuracy over equal-width bins, from (score, is_correct) pairs."""
    gaps = [0.0] * BIN_COUNT
    for score, is_correct in outcomes:
        gaps[min(int(score * BIN_COUNT), BIN_COUNT - 1)] += score - is_correct
    return sum(map(abs, gaps)) / len(outcomes) if outcomes else None
