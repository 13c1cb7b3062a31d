"""The overlap of entity words with the words that a treebank tags as proper nouns."""

import logging
from pathlib import Path

from uner.analysis.published import get_published_table
from uner.data.reader import read_annotated
from uner.data.treebank import match_treebank
from uner.errors import UnerError
from uner.runtime.metrics import Entity, SpanCounts
from uner.storage import Record

logger = logging.getLogger(__name__)


def compute_propn_overlap(labels: Path, treebank: Path, *, encoding: str = "utf-8") -> Record:
    """p is the fraction of entity words that are PROPN, and r the fraction of PROPN words that are in an entity."""
    matched, unmatched = match_treebank(read_annotated(labels, encoding=encoding), treebank)
    if not matched:
        raise UnerError(f"No sentence of {labels} is in {treebank}. Pass the treebank file of the same split.")
    if not any("PROPN" in treebank_sentence.parts_of_speech for _, treebank_sentence in matched):
        raise UnerError(f"No word in {treebank} is a PROPN. Pass a CoNLL-U file with parts of speech in column 4.")
    if unmatched:
        logger.warning(f"{labels.name}: {len(unmatched):,} sentences are not in the treebank, and are omitted.")
    counts = SpanCounts()
    for sentence, treebank_sentence in matched:
        propn_indices = [index for index, upos in enumerate(treebank_sentence.parts_of_speech) if upos == "PROPN"]
        entity_indices = [index for start, end, _ in sentence.entities for index in range(start, end)]
        counts.add(
            *([Entity(index, index + 1, "") for index in indices] for indices in (propn_indices, entity_indices))
        )
    scores = counts.compute_scores()["micro"]
    return {name: scores[name] for name in "prf"}


def add_published_overlap(overlap: Record, labels: Path) -> Record:
    return {**overlap, "published": get_published_table(labels, "propn")}
