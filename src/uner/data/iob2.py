"""Writes UNER's five-column IOB2 format."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from uner.data.sentence import Sentence
from uner.storage import write_atomically


def write_iob2(path: Path, sentences: Iterable[Sentence], *, annotator: str = "-") -> None:
    write_lines(path, format_iob2_lines(sentences, annotator))


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with write_atomically(path) as temporary_path, temporary_path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def format_iob2_lines(sentences: Iterable[Sentence], annotator: str) -> Iterator[str]:
    document, annotator = None, _collapse_whitespace(annotator)
    for sentence in filter(None, map(Sentence.remove_whitespace_tokens, sentences)):
        if sentence.document != document:
            document = sentence.document
            yield f"# newdoc id = {_collapse_whitespace(str(document))}"
        if sentence.id:
            yield f"# sent_id = {_collapse_whitespace(sentence.id)}"
        yield f"# text = {sentence.text}"
        tags = ["O"] * len(sentence.words)
        for start, end, label in sentence.entities:
            label = "_".join(label.split())
            tags[start:end] = [f"B-{label}", *[f"I-{label}"] * (end - start - 1)]
        for position, (word, tag) in enumerate(zip(sentence.words, tags, strict=True), start=1):
            yield f"{position}\t{word}\t{tag}\t-\t{annotator}"
        yield ""


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())
