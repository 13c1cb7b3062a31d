"""Prediction on a test set, from gold tokens and from raw text."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from spacy.language import Language

from uner.data.docbin import make_doc, split_doc
from uner.data.sentence import Sentence, group_by_document
from uner.data.treebank import project_entities
from uner.evaluation.bootstrap import BootstrapScorer
from uner.evaluation.confidence import compute_expected_calibration_error
from uner.pipelines import get_span_score
from uner.runtime.metrics import Entity
from uner.storage import Record

Outcomes = list[tuple[float, bool]]  # each predicted entity's score, and whether it is correct


def predict_sentences(nlp: Language, sentences: Sequence[Sentence]) -> list[Sentence]:
    """Return the sentences with predicted entities. The input is their gold tokens, one Doc for each document."""
    docs = nlp.pipe(make_doc(nlp.vocab, document, annotated=False) for document in group_by_document(sentences))
    predictions = [sentence for doc in docs for sentence in split_doc(doc)]
    return [replace(gold, entities=predicted.entities) for gold, predicted in zip(sentences, predictions, strict=True)]


def score_raw_text(
    nlp: Language, sentences: Sequence[Sentence], treebank: Path, *, map_label: Callable[[str], str | None] = str
) -> tuple[Record, Outcomes]:
    """Score by character offsets. The input is the treebank's text, one Doc for each sentence.

    Entities for whose label `map_label` returns None are ignored.
    """
    projected, unmatched = project_entities(sentences, treebank)
    scorer = BootstrapScorer()
    outcomes: Outcomes = []
    for gold, doc in zip(projected, nlp.pipe(sentence.text for sentence in projected), strict=True):
        scores = {
            Entity(span.start_char, span.end_char, label): get_span_score(span)
            for span in doc.ents
            if (label := map_label(span.label_))
        }
        scorer.add(gold.entities, list(scores))
        outcomes += [(score, entity in gold.entities) for entity, score in scores.items() if score is not None]
    excluded_counts = {"sentences": len(unmatched), "entities": sum(len(sentence.entities) for sentence in unmatched)}
    return {
        **scorer.compute_scores(),
        "calibration_error": compute_expected_calibration_error(outcomes),
        "not_in_treebank": excluded_counts,
    }, outcomes
