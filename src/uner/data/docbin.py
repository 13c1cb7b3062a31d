"""Converts between sentences and spaCy's Docs and DocBins."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, pairwise, repeat
from pathlib import Path
from typing import Any

import numpy as np
import srsly
from spacy.attrs import ENT_IOB, ENT_TYPE, ORTH, SENT_START, SPACY
from spacy.strings import StringStore
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from uner.data.sentence import UNNAMED_DOCUMENT, Sentence, compute_word_offsets, group_by_stored_document
from uner.errors import UnerError
from uner.runtime.metrics import Entity
from uner.runtime.paragraphs import GOLD_SENTENCES_KEY
from uner.storage import check_format, write_atomically

DOCBIN_FORMAT = 1
_INSIDE, _OUTSIDE, _BEGIN = 1, 2, 3  # spaCy's ENT_IOB values
_COLUMNS = [SENT_START, ENT_IOB, ENT_TYPE]
_DEFAULT_ROW = np.array([-1, _OUTSIDE, 0]).astype(np.uint64)


def make_doc(vocab: Vocab, sentences: Sequence[Sentence], *, annotated: bool = True) -> Doc:
    """Join sentences into one Doc with their boundaries set, and their entities if `annotated`."""
    words, spaces, columns = _build_token_arrays(sentences, vocab.strings)
    column_count = len(_COLUMNS) if annotated else 1
    values: Any = columns[:, :column_count].copy()
    doc = Doc(vocab, words=words, spaces=spaces, user_data={GOLD_SENTENCES_KEY: True})
    return doc.from_array(_COLUMNS[:column_count], values)


def _build_token_arrays(
    sentences: Sequence[Sentence], strings: StringStore
) -> tuple[list[str], list[bool], np.ndarray]:
    """Return the joined words, the space after each, and their values for `_COLUMNS`."""
    words = [word for sentence in sentences for word in sentence.words]
    spaces = [space for sentence in sentences for space in (*sentence.spaces[:-1], sentence.has_trailing_space)]
    spaces[-1] = False
    columns = np.tile(_DEFAULT_ROW, (len(words), 1))
    for offset, sentence in zip(compute_word_offsets(sentences), sentences, strict=True):
        columns[offset, 0] = 1
        for start, end, label in sentence.entities:
            columns[offset + start : offset + end, 1:] = _INSIDE, strings.add(label)
            columns[offset + start, 1] = _BEGIN
    return words, spaces, columns


def split_doc(doc: Doc, *, document: str | None = None, line: int = 0) -> list[Sentence]:
    """The inverse of `make_doc`. A Doc without sentence boundaries is one sentence."""
    strings = doc.vocab.strings
    orths, spaces, starts, iobs, labels = doc.to_array([ORTH, SPACY, SENT_START, ENT_IOB, ENT_TYPE]).T.tolist()
    boundaries = [index for index, start in enumerate(starts) if not index or (start == 1 and iobs[index] != _INSIDE)]
    sentences = []
    for first, stop in pairwise([*boundaries, len(doc)]):
        entities: list[Entity] = []
        for index in range(first, stop):
            if not labels[index]:
                continue
            if iobs[index] == _BEGIN or (iobs[index] == _INSIDE and not entities):
                entities.append(Entity(index - first, index - first + 1, strings[labels[index]]))
            elif iobs[index] == _INSIDE:
                entities[-1] = entities[-1]._replace(end=index - first + 1)
        words = tuple([strings[orth] for orth in orths[first:stop]])
        sentences.append(
            Sentence(words, (*map(bool, spaces[first : stop - 1]), False), (*entities,), None, document, (line,))
        )
    return sentences


def write_docbin(path: Path, sentences: Iterable[Sentence]) -> None:
    """Write a Doc for each document. A sentence without a document gets its own Doc."""
    strings = StringStore()
    docbin = DocBin(store_user_data=True)
    docbin.attrs = [ORTH, *_COLUMNS]
    for group in group_by_stored_document(sentences):
        # Arrays are appended directly: building a Doc for `DocBin.add` would dominate the conversion time.
        words, spaces, columns = _build_token_arrays(group, strings)
        metadata = {
            "format": DOCBIN_FORMAT,
            "document": group[0].document,
            "sentences": [sentence.id for sentence in group],
        }
        docbin.tokens.append(np.column_stack([np.fromiter(map(strings.add, words), np.uint64), columns]))
        docbin.spaces.append(np.array(spaces)[:, None])
        docbin.strings.update(words, (label for sentence in group for *_, label in sentence.entities))
        docbin.user_data.append(srsly.msgpack_dumps({"uner": metadata}))
        docbin.flags.append({"has_unknown_spaces": False})
        docbin.cats.append({})
        docbin.span_groups.append(b"")
    with write_atomically(path) as partial:
        docbin.to_disk(partial)


def read_docbin(path: Path, *, report_error: Callable[[int, str, str], None] | None = None) -> list[Sentence]:
    """`report_error` is called with the 1-based index of each Doc that has unannotated tokens."""
    try:
        docs = DocBin(store_user_data=True).from_disk(path).get_docs(Vocab())
    except (ValueError, KeyError, TypeError) as error:
        raise UnerError(f"{path} is not a DocBin, or is corrupt. Write it again.") from error
    sentences = []
    for doc_number, doc in enumerate(docs, start=1):
        metadata = doc.user_data.get("uner", {"format": DOCBIN_FORMAT, "document": f"{UNNAMED_DOCUMENT}{doc_number}"})
        check_format(path, metadata["format"], DOCBIN_FORMAT)
        if report_error and not doc.to_array(ENT_IOB).all():
            report_error(
                doc_number, "this Doc has words whose entity tag is unknown", "Set doc.ents, which makes the rest O"
            )
        doc_sentences = split_doc(doc, document=metadata["document"], line=doc_number)
        sentences += [
            replace(sentence, id=sentence_id)
            for sentence, sentence_id in zip(
                doc_sentences, chain(metadata.get("sentences", ()), repeat(None)), strict=False
            )
        ]
    return sentences
