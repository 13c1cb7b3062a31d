"""Bootstrap confidence intervals and a permutation test for F1, over sentences.

F1 depends only on how many sentences have each pair of counts, so only that histogram is stored and resampled.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from uner.runtime.metrics import Entity, SpanCounts
from uner.storage import Record

BOOTSTRAP_SAMPLE_COUNT = 2000
PERMUTATION_COUNT = 10_000
MICRO = "micro"
Histogram = dict[str, int]  # "true positives,false positives + false negatives" -> sentence count
Interval = list[float] | None


class BootstrapScorer:
    """Accumulates span counts by sentence, and reports each F1 with its 95% confidence interval."""

    def __init__(self) -> None:
        self.counts, self.sentence_count = SpanCounts(), 0
        self._histograms: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, gold: Sequence[Entity], predicted: Sequence[Entity]) -> None:
        self.sentence_count += 1
        if gold or predicted:
            self.counts.add(gold, predicted)
            self._histograms[MICRO][_format_key(_count_matches(gold, predicted))] += 1
            for label in {entity.label for entity in (*gold, *predicted)}:
                label_entities = ([entity for entity in side if entity.label == label] for side in (gold, predicted))
                self._histograms[label][_format_key(_count_matches(*label_entities))] += 1

    def compute_scores(self) -> Record:
        histograms = {
            name: {"0,0": self.sentence_count - counts.total(), **dict(sorted(counts.items()))}
            for name, counts in sorted(self._histograms.items())
        }
        intervals = {name: compute_pooled_interval([histogram]) for name, histogram in histograms.items()}
        return {**self.counts.compute_scores(), "intervals": intervals, "by_sentence": histograms}


def pool_reports(reports: Sequence[Record]) -> Record:
    """Sum the counts of several test sets. Each set is resampled separately."""
    counts, histograms = SpanCounts(), defaultdict(list)
    for report in reports:
        counts.add_report(report)
        for name, histogram in report["by_sentence"].items():
            histograms[name].append(histogram)
    return {
        **counts.compute_scores(),
        "intervals": {name: compute_pooled_interval(group) for name, group in histograms.items()},
    }


def compute_pooled_interval(histograms: Sequence[Histogram]) -> Interval:
    return _compute_confidence_interval(_compute_f1(_resample_histograms(histograms).sum(axis=0)))


def compute_mean_interval(histograms: Sequence[Histogram]) -> Interval:
    return _compute_confidence_interval(_compute_f1(_resample_histograms(histograms)).mean(axis=0))


def run_permutation_test(triples: Iterable[tuple[Sequence[Entity], Sequence[Entity], Sequence[Entity]]]) -> Record:
    """Test the second system's F1 minus the first's. `triples` are each sentence's (gold, first, second) entities.

    The p-value is two-sided, from swapping the systems' predictions in random sentences.
    """
    histogram = Counter(
        _format_key((*_count_matches(gold, first), *_count_matches(gold, second))) for gold, first, second in triples
    )
    rows, counts = _parse_histogram(histogram)

    def compute_difference(totals: np.ndarray) -> np.ndarray:
        return np.nan_to_num(_compute_f1(totals[..., 2:])) - np.nan_to_num(_compute_f1(totals[..., :2]))

    swapped = _create_rng().binomial(counts, 0.5, (PERMUTATION_COUNT, len(counts)))
    null_differences = compute_difference((counts - swapped) @ rows + swapped @ np.roll(rows, 2, axis=1))
    difference = float(compute_difference(counts @ rows))
    extreme_count = int((abs(null_differences) >= abs(difference) - 1e-12).sum())
    interval = _compute_confidence_interval(compute_difference(_resample_histograms([histogram])[0]))
    return {"difference": difference, "interval": interval, "p_value": (extreme_count + 1) / (PERMUTATION_COUNT + 1)}


def _count_matches(gold: Sequence[Entity], predicted: Sequence[Entity]) -> tuple[int, int]:
    true_positive_count = (Counter(gold) & Counter(predicted)).total()
    return true_positive_count, len(gold) + len(predicted) - 2 * true_positive_count


def _format_key(counts: tuple[int, ...]) -> str:
    return ",".join(map(str, counts))


def _parse_histogram(histogram: Histogram) -> tuple[np.ndarray, np.ndarray]:
    return np.array([key.split(",") for key in histogram], dtype=float), np.array([*histogram.values()])


def _create_rng() -> np.random.RandomState:
    """RandomState's stream is stable across NumPy releases, unlike that of `default_rng`."""
    return np.random.RandomState(0)


def _resample_histograms(histograms: Sequence[Histogram]) -> np.ndarray:
    """Return total counts of shape (sets, BOOTSTRAP_SAMPLE_COUNT, counts per histogram key)."""
    rng = _create_rng()
    tables = map(_parse_histogram, histograms)
    return np.stack(
        [rng.multinomial(counts.sum(), counts / counts.sum(), BOOTSTRAP_SAMPLE_COUNT) @ rows for rows, counts in tables]
    )


def _compute_f1(totals: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # a sample without entities has no F1
        return 2 * totals[..., 0] / (2 * totals[..., 0] + totals[..., 1])


def _compute_confidence_interval(samples: np.ndarray) -> Interval:
    return None if np.isnan(samples).all() else np.nanquantile(samples, [0.025, 0.975]).tolist()
