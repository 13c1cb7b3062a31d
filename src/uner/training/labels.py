"""The labels of a model that is trained on a user's files, and the model-labelling of those that the files lack."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from uner.data.sentence import Sentence, count_labels
from uner.errors import UnerError
from uner.runtime.metrics import Entity

logger = logging.getLogger(__name__)

MIN_WARNING_ENTITIES = 10


def resolve_labels(requested: Sequence[str] | None, available: set[str]) -> set[str]:
    """`available` has the labels of the training data and of the source model. All are the default."""
    if requested is None:
        return available
    if isinstance(requested, str) or not requested or not available.issuperset(requested):
        raise UnerError(
            "--labels must list labels of the training data or of the --from model "
            f"({', '.join(sorted(available))}), got {requested!r}."
        )
    return set(requested)


def filter_entities(sentences: Sequence[Sentence], labels: Collection[str]) -> list[Sentence]:
    return [
        replace(sentence, entities=tuple(entity for entity in sentence.entities if entity.label in labels))
        for sentence in sentences
    ]


def merge_entities(gold: Sequence[Sentence], predicted: Sequence[Sentence], labels: Collection[str]) -> list[Sentence]:
    """Add the predicted entities of `labels` that overlap no gold entity."""
    return [
        replace(sentence, entities=tuple(sorted([*sentence.entities, *_find_unannotated(sentence, prediction)])))
        for sentence, prediction in zip(gold, filter_entities(predicted, labels), strict=True)
    ]


def warn_about_label_conflicts(
    gold: Sequence[Sentence], predicted: Sequence[Sentence], retained_labels: set[str]
) -> None:
    """Warn if a new label duplicates a retained one, or if a retained one is annotated in only part of `gold`."""
    gold_counts, relabelled_counts, unannotated_counts = count_labels(gold), Counter[tuple[str, str]](), Counter[str]()
    for sentence, prediction in zip(gold, filter_entities(predicted, retained_labels), strict=True):
        span_labels = {(start, end): label for start, end, label in prediction.entities}
        relabelled_counts.update(
            (label, span_labels[start, end]) for start, end, label in sentence.entities if (start, end) in span_labels
        )
        unannotated_counts.update(entity.label for entity in _find_unannotated(sentence, prediction))
    for (label, source_label), count in sorted(relabelled_counts.items()):
        is_duplicate = label not in retained_labels and source_label not in gold_counts
        if is_duplicate and count >= max(0.8 * gold_counts[label], MIN_WARNING_ENTITIES):
            logger.warning(
                f"The --from model tags {count:,} of the {gold_counts[label]:,} {label} entities as {source_label}. "
                f"If {label} replaces {source_label}, omit {source_label} from --labels."
            )
    for label, count in sorted(unannotated_counts.items()):
        if label in gold_counts and count >= max(2 * gold_counts[label], MIN_WARNING_ENTITIES):
            logger.warning(
                f"The training data has {gold_counts[label]:,} {label} entities, and the --from model finds {count:,} "
                f"others, which are trained as O. Annotate {label} in every sentence or in none."
            )


def _find_unannotated(gold: Sentence, prediction: Sentence) -> list[Entity]:
    annotated_indices = {index for start, end, _ in gold.entities for index in range(start, end)}
    return [entity for entity in prediction.entities if annotated_indices.isdisjoint(range(entity.start, entity.end))]
