"""The unlabelled sentences on which a student learns from its teacher."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from uner.data.sentence import Sentence
from uner.data.textfile import TextFile
from uner.errors import UnerError
from uner.runtime.metrics import Entity
from uner.runtime.tokenizer import find_token_offsets
from uner.training.sampling import TrainingCorpus, split_long_sentence


def read_transfer_text(path: Path) -> list[Sentence]:
    """Read a UTF-8 file with a sentence or a paragraph on each line."""
    lines = (line for _, line in TextFile(path).read_lines() if line.strip())
    if not (sentences := [part for line in lines for part in split_long_sentence(_tokenize_line(line))]):
        raise UnerError(f"{path} contains no text.")
    return sentences


def _tokenize_line(line: str) -> Sentence:
    starts, ends = find_token_offsets(line)
    words = tuple(line[start:end] for start, end in zip(starts, ends, strict=True))
    return Sentence(words, (*(end < start for end, start in zip(ends, starts[1:], strict=False)), False), ())


def replace_mentions(corpora: Sequence[TrainingCorpus], rng: Random) -> list[list[Sentence]]:
    """Return each corpus's sentences that have entities, with random mentions of the same label and script.

    Mentions come from all corpora. The results have no entities, since the teacher labels them.
    """
    mentions: defaultdict[tuple[str, str], dict[Sentence, None]] = defaultdict(dict)
    for sentence in (sentence for corpus in corpora for sentence in corpus.sentences):
        for entity in sentence.entities:
            mention = Sentence(
                sentence.words[entity.start : entity.end], sentence.spaces[entity.start : entity.end - 1], ()
            )
            mentions[_get_mention_type(sentence, entity)][mention] = None
    candidates = {mention_type: list(group) for mention_type, group in mentions.items()}

    def rewrite_sentence(sentence: Sentence) -> Sentence:
        words, spaces = list(sentence.words), list(sentence.spaces)
        for entity in reversed(sentence.entities):
            mention = rng.choice(candidates[_get_mention_type(sentence, entity)])
            words[entity.start : entity.end], spaces[entity.start : entity.end - 1] = mention.words, mention.spaces
        return replace(sentence, words=tuple(words), spaces=tuple(spaces), entities=())

    return [[rewrite_sentence(sentence) for sentence in corpus.sentences if sentence.entities] for corpus in corpora]


def _get_mention_type(sentence: Sentence, entity: Entity) -> tuple[str, str]:
    """Return the label, and the script of the first character."""
    return entity.label, unicodedata.name(sentence.words[entity.start][0], "").partition(" ")[0]
