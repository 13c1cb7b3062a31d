"""Reads the words of a ten-column CoNLL-U sentence, with their tags from the MISC column."""

import re
from collections.abc import Iterator, Sequence

from conllu.parser import parse_dict_value

from uner.data.blocks import SentenceBlock, Word, parse_rows
from uner.data.tags import OUTSIDE, parse_tag
from uner.data.textfile import TextFile

COLUMNS = ("index", "word", *"3456789", "attributes")  # conllu would parse a column named "misc" itself
TAG_KEYS = (("NER", "NE", "name", "ner"), ("Tag",))  # by priority: some treebanks use Tag= for parts of speech
_RANGE = re.compile(r"(\d{1,9})-(\d{1,9})")


def find_tag_keys(blocks: Sequence[SentenceBlock]) -> tuple[str, ...]:
    """Return the first group of TAG_KEYS that occurs in `blocks`, or ()."""
    for keys in TAG_KEYS:
        pattern = re.compile(rf"[\s|](?:{'|'.join(keys)}) *=[^\t]*$")
        if any(pattern.search(row) for block in blocks for _, row in block.rows):
            return keys
    return ()


def read_conllu_words(file: TextFile, block: SentenceBlock, tag_keys: Sequence[str]) -> Iterator[tuple[str, Word]]:
    """Yield the index and the Word of each row. A word without a tag is O."""
    token, token_length = Word(0, "", "O"), 0  # the current multiword token and its word count
    token_words: list[tuple[str, Word]] = []
    for line, row in parse_rows(file, block, COLUMNS):
        if len(row) != len(COLUMNS):
            file.report_error(line, "the row does not have 10 columns", "Write _ in each empty column")
        misc = {key.strip(): value for key, value in (parse_dict_value(row.get("attributes", "_")) or {}).items()}
        tags = {misc[key] or "" for key in tag_keys if key in misc}
        if len(tags) > 1:
            file.report_error(line, f"MISC contains different tags: {', '.join(sorted(tags))}", "Keep one")
        index = row["index"].strip()
        word = Word(line, row["word"].strip(), min(tags, default="O"), misc.get("SpaceAfter") != "No")
        if match := _RANGE.fullmatch(index):
            token, token_words, token_length = word, [], int(match[2]) - int(match[1]) + 1
        elif "." in index:  # an empty node
            continue
        elif len(token_words) >= token_length:
            yield index, word
        else:
            token_words.append((index, word))
            if len(token_words) == token_length:
                yield from _expand_multiword_token(token, token_words)
    if len(token_words) < token_length:
        file.report_error(
            token.line, "the sentence ends inside this multiword token", "Add its words, or fix its range"
        )


def _expand_multiword_token(token: Word, words: list[tuple[str, Word]]) -> Iterator[tuple[str, Word]]:
    """Give the words the token's spacing, and its tag if they have none: Stanza tags only the token."""
    is_contraction = "".join(word.text for _, word in words) != token.text
    inherits_tag = all(parse_tag(word.tag) == OUTSIDE for _, word in words)
    prefix, label = parse_tag(token.tag) or OUTSIDE
    for position, (index, word) in enumerate(words, start=1):
        if inherits_tag:
            tag = f"{'B' if position == 1 and prefix in 'BSU' else 'I'}-{label}" if label else token.tag
            word = word._replace(tag=tag)
        has_trailing_space = token.has_trailing_space if position == len(words) else is_contraction
        yield index, word._replace(has_trailing_space=has_trailing_space)
