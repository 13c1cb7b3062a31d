"""Matches a corpus to its treebank, which has the raw text and the parts of speech."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from uner.data.blocks import SentenceBlock, parse_rows, read_blocks, read_unquoted_lines
from uner.data.sentence import Sentence, find_word_starts
from uner.data.textfile import TextFile
from uner.errors import LineError
from uner.runtime.metrics import Entity

COLUMNS = ("index", "word", "lemma", "upos")


@dataclass(frozen=True, slots=True)
class RawSentence:
    text: str
    entities: tuple[Entity, ...]  # character offsets


@dataclass(frozen=True, slots=True)
class TreebankSentence:
    id: str | None
    text: str
    words: tuple[str, ...]
    parts_of_speech: list[str]
    offsets: list[tuple[int, int]] | None  # of each word's surface token; None if `text` does not match


def match_treebank(
    sentences: Iterable[Sentence], treebank: Path
) -> tuple[list[tuple[Sentence, TreebankSentence]], list[Sentence]]:
    """Return the (sentence, treebank sentence) pairs, and the unmatched sentences.

    Sentences are matched by their words, since UNER reorders and renames sentences.
    """
    by_words: dict[tuple[str, ...], deque[TreebankSentence]] = defaultdict(deque)
    file = TextFile(treebank)
    for block in read_blocks(read_unquoted_lines(file)):
        treebank_sentence = _read_sentence(file, block)
        by_words[treebank_sentence.words].append(treebank_sentence)
    matched, unmatched = [], []
    for sentence in sentences:
        if candidates := by_words.get(sentence.words):
            matched.append((sentence, candidates.popleft() if len(candidates) > 1 else candidates[0]))
        else:
            unmatched.append(sentence)
    return matched, unmatched


def project_entities(sentences: Iterable[Sentence], treebank: Path) -> tuple[list[RawSentence], list[Sentence]]:
    """Return the sentences as raw text with character spans, and the unmatched sentences.

    An entity that starts or ends inside a multiword token covers that token.
    """
    matched, unmatched = match_treebank(sentences, treebank)
    projected = []
    for sentence, treebank_sentence in matched:
        if offsets := treebank_sentence.offsets:
            entities = [
                Entity(offsets[start][0], offsets[end - 1][1], label) for start, end, label in sentence.entities
            ]
            projected.append(RawSentence(treebank_sentence.text, tuple(entities)))
        else:
            unmatched.append(sentence)
    return projected, unmatched


def _read_sentence(file: TextFile, block: SentenceBlock) -> TreebankSentence:
    words, parts_of_speech, tokens, token_indices = [], [], [], []
    last_word_index = 0  # of the current multiword token
    for line, row in parse_rows(file, block, COLUMNS):
        if "." in row["index"]:  # an empty node
            continue
        _, is_range, last = row["index"].rpartition("-")
        if not last.isdecimal():
            raise LineError(file.path, line, f"{row['index']!r} is not a CoNLL-U ID", "Pass the original treebank file")
        if is_range or int(last) > last_word_index:
            tokens.append(row["word"].strip())
            last_word_index = int(last)
        if not is_range:
            words.append(row["word"].strip())
            parts_of_speech.append(row.get("upos", "_").strip().upper())
            token_indices.append(len(tokens) - 1)
    text = block.comments.get("text") or ""
    starts = find_word_starts(text, tokens)
    offsets = [(starts[token], starts[token] + len(tokens[token])) for token in token_indices] if starts else None
    return TreebankSentence(block.comments.get("sent_id"), text, tuple(words), parts_of_speech, offsets)
