"""A trained pipeline's F1 by letter case, and its time and memory on long texts and many calls.

    python scripts/check_robustness.py training/small/xx/model

Run it after `fetch`, on an idle machine. Memory is read from /proc, so it needs Linux.
"""

import re
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import spacy
import typer
from spacy.language import Language

from uner.data.reader import read_annotated
from uner.data.treebank import RawSentence, project_entities
from uner.formatting import format_percent
from uner.runtime.alignment import get_character_spans
from uner.runtime.metrics import Entity, SpanCounts
from uner.workflow.catalogue import load_catalogue

CASES: dict[str, Callable[[str], str]] = {"as written": str, "lower": str.lower, "upper": str.upper}
EDGE_CASE_STRINGS = ["x", "a.", "\u0301\u0316", "<a ", "[", "_", "\n ", "&amp;", "😀"]


def read_raw_sentences(assets: Path, *names: str) -> list[RawSentence]:
    corpora = [load_catalogue(Path("corpus/catalogue.toml")).corpora[name] for name in names]
    files = [(assets / corpus.labels["test"].path, assets / corpus.treebank["test"].path) for corpus in corpora]
    return [
        sentence for labels, treebank in files for sentence in project_entities(read_annotated(labels), treebank)[0]
    ]


def compute_f1_in_case(nlp: Language, sentences: list[RawSentence], change: Callable[[str], str]) -> float:
    counts = SpanCounts()
    for gold, doc in zip(sentences, nlp.pipe(change(sentence.text) for sentence in sentences), strict=True):
        # A change of case can change a text's length, as ß to SS does.
        entities = [
            Entity(len(change(gold.text[:a])), len(change(gold.text[:b])), label) for a, b, label in gold.entities
        ]
        counts.add(entities, get_character_spans(doc))
    return counts.compute_scores()["micro"]["f"]


def read_megabytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) // 1024


def time_one_text(nlp: Language, name: str, text: str) -> None:
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start_time = read_megabytes("VmRSS"), time.perf_counter()
    count = len(nlp(text).ents)
    seconds, extra = time.perf_counter() - start_time, read_megabytes("VmHWM") - before
    print(f"{name}, {len(text):,} characters: {seconds:.1f} s, {extra} MB more at the peak, {count:,} entities")


def main(model: str, assets: Path = Path("assets"), calls: int = 5000) -> None:
    nlp = spacy.load(model)
    sentences = read_raw_sentences(assets, "en_pud", "pt_pud")
    for length in (1_000_000, 100_000):
        time_one_text(nlp, "Prose", " ".join(sentence.text for sentence in sentences * 5)[:length])
    for string in EDGE_CASE_STRINGS:
        time_one_text(nlp, f"{string!r} repeated", (string * 20_000)[:20_000])
    for call_count, sentence in enumerate(islice(cycle(sentences), calls), start=1):
        nlp(sentence.text)
        if call_count % 1000 == 0:
            print(f"After {call_count:,} calls: {read_megabytes('VmRSS')} MB")
    for name, change in CASES.items():
        print(f"F1 on en_pud and pt_pud, {name}: {format_percent(compute_f1_in_case(nlp, sentences, change))}")


if __name__ == "__main__":
    typer.run(main)
