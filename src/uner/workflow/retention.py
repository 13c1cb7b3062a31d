"""Retaining a source model's labels in fine-tuning, and measuring the result."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

from spacy.language import Language
from tqdm import tqdm

from uner.data.docbin import write_docbin
from uner.data.sentence import Sentence, count_labels
from uner.evaluation.predict import predict_sentences
from uner.formatting import format_percent
from uner.pipelines import load_pipeline
from uner.runtime.metrics import SpanCounts
from uner.schemas import Comparison, ScoreChange
from uner.training.labels import filter_entities, merge_entities, warn_about_label_conflicts
from uner.training.rehearsal import exclude_mentions, read_general_text

logger = logging.getLogger(__name__)

_BATCH_SENTENCES = 256


@dataclass(frozen=True)
class RetentionPlan:
    retained_labels: set[str]  # those of the source model that the new model predicts too
    new_labels: set[str]
    missing_labels: dict[str, set[str]]  # by split: the retained labels that its files do not annotate
    gold: dict[str, list[Sentence]]  # by split

    def select_general_text(self, *, held_out: bool) -> list[Sentence]:
        if not self.retained_labels:
            return []
        return exclude_mentions(read_general_text(held_out=held_out), self.gold["train"], self.new_labels)


def write_model_labelled_docbins(
    plan: RetentionPlan, source_model: Path, docbins: Mapping[str, Path], general: Sequence[Sentence]
) -> None:
    """Write "train" and "dev" with the source model's entities of the missing labels, and `general` as "rehearsal"."""
    if not plan.retained_labels:
        return
    nlp = load_pipeline(source_model)
    training_labels = set[str]()
    for split, gold in plan.gold.items():
        missing_labels, predicted = plan.missing_labels[split], _predict_in_batches(nlp, gold)
        write_docbin(docbins[split], merged := merge_entities(gold, predicted, missing_labels))
        if split == "train":
            warn_about_label_conflicts(gold, predicted, plan.retained_labels)
            training_labels.update(count_labels(merged))
        if missing_labels:
            added_count = count_labels(merged).total() - count_labels(gold).total()
            logger.info(
                f"The {split} data has no {', '.join(sorted(missing_labels))}, so the --from model labels it: "
                f"{added_count:,} entities added."
            )
    if general:
        labelled = filter_entities(_predict_in_batches(nlp, general), plan.retained_labels)
        write_docbin(docbins["rehearsal"], labelled)
        training_labels.update(count_labels(labelled))
        logger.info(f"Rehearsing on {len(labelled):,} model-labelled sentences of general text.")
    if unseen_labels := plan.retained_labels - training_labels:
        logger.warning(
            f"No training sentence has {', '.join(sorted(unseen_labels))}, which the model may forget. "
            "Add annotated examples."
        )


def compare_models(plan: RetentionPlan, source_model: Path, model: Path) -> Comparison:
    """Score the source model and `model` on the user's dev entities, and against the source model on general text."""
    dev, general = plan.gold["dev"], plan.select_general_text(held_out=True)
    before, after = (
        [_predict_in_batches(nlp, sentences) for sentences in (dev, general)]
        for nlp in map(load_pipeline, (source_model, model))
    )
    dev_labels = {*count_labels(dev), *plan.new_labels, *(plan.retained_labels - plan.missing_labels["dev"])}
    return {
        "dev": {label: _score_change(dev, before[0], after[0], [label]) for label in sorted(dev_labels)},
        "retention": _score_change(before[1], before[1], after[1], plan.retained_labels) if general else None,
    }


def log_comparison(comparison: Comparison) -> None:
    changes = {f"Dev F1 of {label}": change for label, change in comparison["dev"].items()}
    if comparison["retention"]:
        changes["Retention (F1 against the --from model on held-out general text)"] = comparison["retention"]
    for name, change in changes.items():
        logger.info(
            f"{name}: {format_percent(change['before'])} before, {format_percent(change['after'])} after, "
            f"on {change['entities']:,} entities in {change['sentences']:,} sentences."
        )


def _predict_in_batches(nlp: Language, sentences: Sequence[Sentence]) -> list[Sentence]:
    predicted: list[Sentence] = []
    with tqdm(total=len(sentences), unit="sentence", leave=False, delay=5) as bar:
        for batch in batched(sentences, _BATCH_SENTENCES, strict=False):
            predicted += predict_sentences(nlp, batch)
            bar.update(len(batch))
    return predicted


def _score_change(
    gold: Sequence[Sentence], before: Sequence[Sentence], after: Sequence[Sentence], labels: Collection[str]
) -> ScoreChange:
    gold = filter_entities(gold, labels)
    return {
        "before": _compute_f1(gold, filter_entities(before, labels)),
        "after": _compute_f1(gold, filter_entities(after, labels)),
        "sentences": len(gold),
        "entities": count_labels(gold).total(),
    }


def _compute_f1(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> float | None:
    counts = SpanCounts()
    for sentence, prediction in zip(gold, predicted, strict=True):
        counts.add(sentence.entities, prediction.entities)
    f1: float | None = counts.compute_scores()["micro"]["f"]
    return f1
