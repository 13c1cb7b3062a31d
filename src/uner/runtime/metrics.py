"""The span scorer: a prediction is correct when its start, end and label equal a gold span's."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

UNER_LABELS = ("PER", "ORG", "LOC")


class Entity(NamedTuple):
    """A half-open range of words or of characters."""

    start: int
    end: int
    label: str


@dataclass
class SpanCounts:
    """Counts by label. Every score is derived from them."""

    tp: Counter[str] = field(default_factory=Counter)
    fp: Counter[str] = field(default_factory=Counter)
    fn: Counter[str] = field(default_factory=Counter)

    def add(self, gold: Iterable[Entity], predicted: Iterable[Entity]) -> None:
        """Count the spans of one text."""
        gold, predicted = Counter(gold), Counter(predicted)
        for counts, entities in ((self.tp, gold & predicted), (self.fp, predicted - gold), (self.fn, gold - predicted)):
            counts.update(entity.label for entity in entities.elements())

    def add_report(self, report: dict[str, Any]) -> None:
        for label, scores in report["per_tag"].items():
            for name in ("tp", "fp", "fn"):
                getattr(self, name)[label] += scores[name]

    def compute_scores(self) -> dict[str, Any]:
        labels = [*UNER_LABELS, *sorted({*self.tp, *self.fp, *self.fn} - {*UNER_LABELS})]
        return {
            "micro": _compute_scores(self.tp.total(), self.fp.total(), self.fn.total()),
            "per_tag": {label: _compute_scores(self.tp[label], self.fp[label], self.fn[label]) for label in labels},
        }


def _compute_scores(tp: int, fp: int, fn: int) -> dict[str, float | None]:
    counts = {"tp": tp, "fp": fp, "fn": fn}
    if not tp + fp + fn:
        return {"p": None, "r": None, "f": None, **counts}
    return {"p": tp / max(tp + fp, 1), "r": tp / max(tp + fn, 1), "f": 2 * tp / (2 * tp + fp + fn), **counts}
