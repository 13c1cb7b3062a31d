"""Classifies the differences between two annotations of a sentence."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from uner.runtime.metrics import Entity

MISSED, SPURIOUS, WRONG_TYPE, WRONG_BOUNDARY = ERROR_TYPES = ("missed", "spurious", "wrong type", "wrong boundary")


class SpanError(NamedTuple):
    kind: str
    gold: list[Entity]
    predicted: list[Entity]


def find_span_errors(gold: Sequence[Entity], predicted: Sequence[Entity]) -> Iterator[SpanError]:
    """Overlapping unmatched spans form one error: WRONG_TYPE if their offsets are equal, else WRONG_BOUNDARY."""
    shared = {*gold} & {*predicted}
    unmatched = sorted(
        (entity, side) for side, entities in enumerate((gold, predicted)) for entity in entities if entity not in shared
    )
    sides: tuple[list[Entity], list[Entity]] = ([], [])
    end = 0
    for entity, side in unmatched:
        if any(sides) and entity.start >= end:
            yield _classify_error(*sides)
            sides = ([], [])
        sides[side].append(entity)
        end = max(end, entity.end)
    if any(sides):
        yield _classify_error(*sides)


def count_span_errors(pairs: Iterable[tuple[Sequence[Entity], Sequence[Entity]]]) -> dict[str, int]:
    counts = Counter(error.kind for pair in pairs for error in find_span_errors(*pair))
    return {kind: counts[kind] for kind in ERROR_TYPES}


def _classify_error(gold: list[Entity], predicted: list[Entity]) -> SpanError:
    if not (gold and predicted):
        return SpanError(MISSED if gold else SPURIOUS, gold, predicted)
    has_equal_offsets = len({(start, end) for start, end, _ in (*gold, *predicted)}) == 1
    return SpanError(WRONG_TYPE if has_equal_offsets else WRONG_BOUNDARY, gold, predicted)
