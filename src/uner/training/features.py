"""Featurizing sentences as windows with tag ids, by the functions that inference uses, without building Docs."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from uner.runtime.alignment import align_tags
from uner.runtime.metrics import Entity
from uner.runtime.paragraphs import Paragraph, split_paragraphs
from uner.runtime.tokenizer import find_token_offsets
from uner.runtime.viterbi import Floats, Ints
from uner.runtime.windows import Window, WindowEncoder
from uner.training.sampling import ModelLabelledSentence, SentenceChunk


class LabelledWindow(NamedTuple):
    window: Window
    tag_ids: Ints  # (tokens,)
    word_count: float  # its share of its chunk's gold words
    teacher_logits: Floats | None  # (tokens, tags), for transfer text


def featurize_chunks(
    chunks: Sequence[SentenceChunk], labels: Sequence[str], encoder: WindowEncoder
) -> list[LabelledWindow]:
    extracted = [extract_labelled_paragraphs(chunk, labels) for chunk in chunks]
    windows = iter(encoder.encode_paragraphs([paragraph for paragraphs, _ in extracted for paragraph in paragraphs]))
    items = []
    for chunk, (paragraphs, tag_ids) in zip(chunks, extracted, strict=True):
        word_count, start = sum(len(sentence.words) for sentence in chunk.sentences), 0
        logits = _select_teacher_logits(chunk, paragraphs)
        while start < len(tag_ids):
            window = next(windows)
            tokens = slice(start, start := start + len(window.token_piece_indices))
            window_word_count = word_count * len(window.token_piece_indices) / len(tag_ids)
            items.append(
                LabelledWindow(window, tag_ids[tokens], window_word_count, None if logits is None else logits[tokens])
            )
    return items


def _select_teacher_logits(chunk: SentenceChunk, paragraphs: list[Paragraph]) -> Floats | None:
    logits = [sentence.logits for sentence in chunk.sentences if isinstance(sentence, ModelLabelledSentence)]
    if not logits or chunk.is_raw_text:
        return None
    return np.concatenate(logits)[[index for paragraph in paragraphs for index in paragraph.token_indices]]


def extract_labelled_paragraphs(chunk: SentenceChunk, labels: Sequence[str]) -> tuple[list[Paragraph], Ints]:
    """Return the chunk's paragraphs, and the tag ids of their tokens."""
    words: list[str] = []
    spaces: list[bool] = []
    word_spans = []
    for sentence in chunk.sentences:
        word_spans += [(start + len(words), end + len(words), label) for start, end, label in sentence.entities]
        words += sentence.words
        spaces += sentence.spaces
        spaces[-1] = sentence.has_trailing_space
    spaces[-1] = False
    parts = [word + " " if has_space else word for word, has_space in zip(words, spaces, strict=True)]
    text, starts = "".join(parts), [0, *accumulate(map(len, parts[:-1]))]
    ends = [start + len(word) for start, word in zip(starts, words, strict=True)]
    entities = [Entity(starts[start], ends[end - 1], label) for start, end, label in word_spans]
    if chunk.is_raw_text:
        starts, ends = find_token_offsets(text)
    paragraphs = split_paragraphs(text, starts, ends, [False] * len(starts))
    indices = list(chain.from_iterable(paragraph.token_indices for paragraph in paragraphs))
    return paragraphs, align_tags([starts[i] for i in indices], [ends[i] for i in indices], entities, labels)
