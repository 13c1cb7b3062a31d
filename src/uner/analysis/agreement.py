"""Agreement between two annotations of one text, and merging them."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from uner.analysis.published import get_published_table
from uner.data.iob2 import format_iob2_lines, write_lines
from uner.data.reader import read_annotated
from uner.data.sentence import Sentence, count_labels, group_by_stored_document
from uner.data.tags import KEEP_OTH_COMMENT, OTH
from uner.errors import LineError, UnerError
from uner.evaluation.bootstrap import BootstrapScorer
from uner.evaluation.error_types import WRONG_BOUNDARY, find_span_errors
from uner.evaluation.files import drop_histograms
from uner.runtime.metrics import Entity
from uner.storage import Record, check_output_path

Document = list[Sentence]
NO_ENTITY = "O"
_BY_POSITION_HINT = "If the files contain the same sentences in another spelling, add --by-position"


class AnnotationPair:
    """The paired documents of two files. A document that is in only one file is paired with an empty list."""

    def __init__(self, first: Path, second: Path, *, by_position: bool = False, encoding: str = "utf-8") -> None:
        self.paths = first, second
        sentences = [read_annotated(path, encoding=encoding) for path in self.paths]
        self.pairs = self._pair_by_position(*sentences) if by_position else self._pair_by_words(*sentences)
        self.shared = [pair for pair in self.pairs if all(pair)]
        if not self.shared:
            raise UnerError(f"{first} and {second} share no document. {_BY_POSITION_HINT}.")

    def compute_agreement(self) -> Record:
        """Score the second file against the first. F1 is symmetric."""
        scorer, disagreements = BootstrapScorer(), []
        confusions: dict[str, Counter[str]] = defaultdict(Counter)
        for first, second in (pair for documents in self.shared for pair in zip(*documents, strict=True)):
            scorer.add(first.entities, second.entities)
            for entity in {*first.entities} & {*second.entities}:
                confusions[entity.label][entity.label] += 1
            for kind, *sides in find_span_errors(first.entities, second.entities):
                if kind != WRONG_BOUNDARY:
                    row, column = (side[0].label if side else NO_ENTITY for side in sides)
                    confusions[row][column] += 1
                spans = {"first": _serialize_entities(first, sides[0]), "second": _serialize_entities(second, sides[1])}
                disagreements.append(
                    {"line": first.get_line_number(min(sides[0] + sides[1]).start), "kind": kind, **spans}
                )
        return {
            "files": [path.name for path in self.paths],
            "documents": {
                "shared": len(self.shared),
                "all": len(self.pairs),
                "share": len(self.shared) / len(self.pairs),
            },
            **drop_histograms(scorer.compute_scores()),
            "published": get_published_table(self.paths[0], "agreement"),
            "confusions": {row: dict(sorted(counts.items())) for row, counts in sorted(confusions.items())},
            "disagreements": disagreements,
        }

    def write_merged(self, output: Path) -> None:
        """Write each document from the file that has more entities in it, or from the first file on a tie."""
        check_output_path(output, self.paths)

        def format_lines() -> Iterator[str]:
            if OTH in count_labels(sentence for pair in self.pairs for document in pair for sentence in document):
                yield KEEP_OTH_COMMENT
            for pair in self.pairs:
                side = max((0, 1), key=lambda side: (bool(pair[side]), count_labels(pair[side]).total()))
                yield from format_iob2_lines(pair[side], self.paths[side].stem)

        write_lines(output, format_lines())

    def _pair_by_words(self, first: list[Sentence], second: list[Sentence]) -> list[tuple[Document, Document]]:
        both_have_documents = first[-1].document and second[-1].document
        first_documents, second_documents = (
            [*group_by_stored_document(side)] if both_have_documents else [[sentence] for sentence in side]
            for side in (first, second)
        )
        candidates: dict[tuple[object, ...], deque[Document]] = defaultdict(deque)
        for document in second_documents:
            candidates[_get_document_key(document)].append(document)
        pairs = [
            (document, matches.popleft() if (matches := candidates.get(_get_document_key(document))) else [])
            for document in first_documents
        ]
        second_only = [document for matches in candidates.values() for document in matches]
        unpaired_names = {
            document[0].document for document, match in pairs if not match and document[0].has_document_name
        }
        for sentence, *_ in second_only:
            if sentence.document in unpaired_names:
                cause = f"the document {sentence.document} has different words in {self.paths[0]}"
                raise LineError(self.paths[1], sentence.line, cause, _BY_POSITION_HINT)
        return pairs + [([], document) for document in second_only]

    def _pair_by_position(self, first: list[Sentence], second: list[Sentence]) -> list[tuple[Document, Document]]:
        for first_sentence, second_sentence in zip_longest(first, second):
            if not (first_sentence and second_sentence and len(first_sentence.words) == len(second_sentence.words)):
                path, other = self.paths if first_sentence else self.paths[::-1]
                cause = f"{other} has no sentence with this many words at this index"
                raise LineError(
                    path,
                    (first_sentence or second_sentence).line,
                    cause,
                    "Give both files the same sentences, in order",
                )
        remaining = iter(second)
        return [(document, [next(remaining) for _ in document]) for document in group_by_stored_document(first)]


def _get_document_key(document: Document) -> tuple[object, ...]:
    return tuple(sentence.words for sentence in document)


def _serialize_entities(sentence: Sentence, entities: list[Entity]) -> list[dict[str, str]]:
    return [{"text": sentence.get_span_text(start, end), "label": label} for start, end, label in entities]
