"""Accuracy on raw dev text: by language, in layouts, and with other tokenizers. Uses a GPU if there is one.

python scripts/benchmark_text.py all MODEL CLONES_DIRECTORY
python scripts/benchmark_text.py layout MODEL assets/UNER_*/*-dev.iob2
python scripts/benchmark_text.py language MODEL ja dev.bio
python scripts/benchmark_text.py records MODEL records.jsonl
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import inf
from pathlib import Path
from random import Random

import spacy
import typer
from spacy.language import Language

from uner.data.detokenization import detokenize_sentence
from uner.data.reader import read_annotated
from uner.data.sentence import Sentence, find_word_starts
from uner.data.tags import apply_label_map
from uner.data.treebank import RawSentence
from uner.formatting import format_percent
from uner.pipelines import load_pipeline
from uner.runtime.alignment import get_character_spans
from uner.runtime.korean import NAME_ENDING_BIASES, PARTICLES
from uner.runtime.metrics import Entity, SpanCounts
from uner.runtime.patterns import KATAKANA_WORD, UNSPACED

LABEL_MAP = {"PERSON": "PER", "GPE": "LOC", "FAC": "LOC"}
OTHER_DEV_FILES = {  # relative to the directory of clones
    "ja": "UD_Japanese-GSD/stanza/dev.bio",
    "ko": "KLUE/ko_klue_dev_first_1000.jsonl",
    "tr": "Turkish-Wiki-NER-Dataset/Turkish-Wiki-NER-Dataset/dev.conll",
    "fi": "turku-ner-corpus/data/conll/dev.tsv",
}
PARAGRAPH_SENTENCES, TABLE_NAMES, LAYOUT_WORDS = 4, 6, 50_000
# The text before the first name, between the three names of a row, and between rows.
LAYOUTS = {
    "lines": ("", "\n", "\n"),
    "bullets": ("- ", "\n- ", "\n- "),
    "tabs": ("", "\t", "\n"),
    "spaces": ("", "    ", "\n"),
    "two spaces": ("", "  ", "\n"),
    "pipes": ("| ", " | ", " |\n| "),
    "HTML list": ("<ul><li>", "</li><li>", "</li><li>"),
    "HTML table": ("<table><tr><td>", "</td><td>", "</td></tr><tr><td>"),
    "HTML links": ('<a href="#">', '</a> <a href="#">', '</a> <a href="#">'),
}
# The Turkish and Finnish corpora label whole words, and uner leaves these suffixes outside.
SUFFIXES = {"tr": re.compile(r"['’][a-zçğıöşü]+$"), "fi": re.compile(r":[a-zäö]+$")}
STRAY_ENDING = re.compile(r"['’/]$")
LATIN_NAME, NAME_WITH_PERIOD = re.compile("[A-Za-z]{2}"), re.compile(r"\.\s*\w")
WRAP_UNIT = re.compile(rf"[{UNSPACED}]|[^ {UNSPACED}]+")
app = typer.Typer(add_completion=False)


def join_sentences(sentences: Iterable[Sentence], language: str) -> RawSentence:
    text, entities = "", []
    for sentence in (detokenize_sentence(sentence, language) for sentence in sentences):
        starts = [len(text) + start for start in find_word_starts(sentence.text, sentence.words) or ()]
        entities += [
            Entity(starts[start], starts[end - 1] + len(sentence.words[end - 1]), label)
            for start, end, label in sentence.entities
        ]
        text += sentence.text + " " * sentence.has_trailing_space
    return RawSentence(text.rstrip(), tuple(entities))


def sample_paragraphs(sentences: list[Sentence], language: str, length: int, word_count: float) -> list[RawSentence]:
    """Return random groups of `length` consecutive sentences, with about `word_count` words in all."""
    groups = [sentences[start : start + length] for start in range(0, len(sentences), length)]
    Random(0).shuffle(groups)
    paragraphs = []
    while groups and word_count > 0:
        word_count -= sum(len(sentence.words) for sentence in groups[-1])
        paragraphs.append(join_sentences(groups.pop(), language))
    return paragraphs


def wrap_paragraph(paragraph: RawSentence, width: int) -> RawSentence:
    """Break lines greedily at a space, or beside a character of a script without spaces, which is two columns wide."""
    text, previous_end, column = "", 0, 0
    offsets: dict[int, int] = {}
    for unit in WRAP_UNIT.finditer(paragraph.text):
        gap, unit_width = paragraph.text[previous_end : unit.start()], len(unit[0]) + (unit[0][0] >= "\u3000")
        if column and column + len(gap) + unit_width > width:
            gap, column = "\n", -1
        text += gap
        offsets |= {unit.start() + index: len(text) + index for index in range(len(unit[0]))}
        text, previous_end, column = text + unit[0], unit.end(), column + len(gap) + unit_width
    entities = [Entity(offsets[start], offsets[end - 1] + 1, label) for start, end, label in paragraph.entities]
    return RawSentence(text, tuple(entities))


def build_tables(paragraphs: Sequence[RawSentence], layout: tuple[str, str, str]) -> Iterator[RawSentence]:
    names = list({item.text[start:end]: label for item in paragraphs for start, end, label in item.entities}.items())
    for first in range(0, len(names), TABLE_NAMES):
        text, entities = "", []
        for index, (name, label) in enumerate(names[first : first + TABLE_NAMES]):
            text += layout[1 if index % 3 else 2 if index else 0]
            entities.append(Entity(len(text), len(text) + len(name), label))
            text += name
        yield RawSentence(text, tuple(entities))


def predict_entities(nlp: Language, texts: Sequence[RawSentence], host: Language | None = None) -> list[list[Entity]]:
    """Return each text's entities. `host` makes the Docs in place of the model's tokenizer."""
    strings = [item.text for item in texts]
    return [get_character_spans(doc) for doc in nlp.pipe(host.pipe(strings) if host else strings)]


def format_score(texts: Sequence[RawSentence], predictions: list[list[Entity]]) -> str:
    counts = SpanCounts()
    for item, predicted in zip(texts, predictions, strict=True):
        counts.add(item.entities, predicted)
    entity_count = sum(len(item.entities) for item in texts)
    return f"F1 {format_percent(counts.compute_scores()['micro']['f'])} on {entity_count} entities"


def format_count(description: str, flags: Iterable[bool]) -> str:
    values = list(flags)
    return f"{sum(values)} of {len(values)} {description}"


def describe_edge_errors(language: str, texts: Sequence[RawSentence], predictions: list[list[Entity]]) -> list[str]:
    """Return the counts of the errors that the language's rules address."""
    pairs = list(zip(texts, predictions, strict=True))
    names = [item.text[start:end] for item, predicted in pairs for start, end, _ in predicted]
    gold = [(item.text, entity, predicted) for item, predicted in pairs for entity in item.entities]
    if suffix := SUFFIXES.get(language):
        has_suffix = (bool(suffix.search(name) or STRAY_ENDING.search(name)) for name in names)
        return [format_count("predictions end in a suffix, an apostrophe or a slash", has_suffix)]
    if language == "ja":
        is_cut = (
            any(start < offset < end for entity in predicted for offset in entity[:2])
            for text, (start, end, _), predicted in gold
            if re.fullmatch(KATAKANA_WORD, text[start:end])
        )
        return [format_count("katakana names cut", is_cut)]
    if language == "ko":
        is_cut = (
            any(entity.end == end - 1 > start for entity in predicted)
            for text, (start, end, _), predicted in gold
            if text[end - 1] in PARTICLES
        )
        has_particle = (
            any(entity.end == end + 1 and entity.start < end for entity in predicted)
            for text, (_, end, _), predicted in gold
            if text[end : end + 1] in NAME_ENDING_BIASES
        )
        return [
            format_count("names lose a last syllable that is also a particle", is_cut),
            format_count("names gain a particle that is also a name ending", has_particle),
        ]
    return []


def print_language_score(nlp: Language, language: str, file: Path, word_count: float) -> None:
    texts = sample_paragraphs(apply_label_map(read_annotated(file), LABEL_MAP), language, 1, word_count)
    if suffix := SUFFIXES.get(language):
        texts = [
            RawSentence(
                item.text,
                tuple(Entity(a, a + len(suffix.sub("", item.text[a:b])), label) for a, b, label in item.entities),
            )
            for item in texts
        ]
    predictions = predict_entities(nlp, texts)
    results = [format_score(texts, predictions), *describe_edge_errors(language, texts, predictions)]
    print(f"{language} ({file.name}): {'; '.join(results)}", flush=True)


def print_layout_scores(nlp: Language, files: list[Path], word_count: float) -> None:
    rng, paragraphs = Random(0), []
    for file in files:
        sentences = read_annotated(file)
        paragraphs += sample_paragraphs(sentences, get_language(file), PARAGRAPH_SENTENCES, word_count / len(files))
    wrapped = [wrap_paragraph(paragraph, rng.randint(60, 80)) for paragraph in paragraphs]
    for name, texts in (("unwrapped", paragraphs), ("wrapped", wrapped)):
        print(f"{name}: {format_score(texts, predict_entities(nlp, texts))}", flush=True)
    for name, layout in LAYOUTS.items():
        texts = list(build_tables(paragraphs, layout))
        predictions = predict_entities(nlp, texts)
        is_merged = (
            any(start < left.end and end > right.start for start, end, _ in predicted)
            for item, predicted in zip(texts, predictions, strict=True)
            for left, right in pairwise(item.entities)
        )
        print(f"{name}: {format_score(texts, predictions)}; {format_count('neighbours merged', is_merged)}", flush=True)


def print_host_recall(nlp: Language, host: Language, title: str, files: list[Path], pattern: re.Pattern[str]) -> None:
    """Print how many gold names that match `pattern` are found with the model's tokenizer, and in Docs of `host`."""
    texts = []
    for file in files:
        for item in sample_paragraphs(read_annotated(file), get_language(file), 1, inf):
            if names := tuple(name for name in item.entities if pattern.search(item.text[name.start : name.end])):
                texts.append(RawSentence(item.text, names))
    results = []
    for description, pipeline in (("found with the host", host), ("with the model's tokenizer", None)):
        pairs = zip(texts, predict_entities(nlp, texts, pipeline), strict=True)
        results.append(format_count(description, (name in found for item, found in pairs for name in item.entities)))
    print(f"{title}: {'; '.join(results)}", flush=True)


def get_language(uner_file: Path) -> str:
    return uner_file.name.partition("_")[0]


@app.command("all")
def score_all(model: str, directory: Path, words: float = inf) -> None:
    """Print every figure of docs/languages.md, from a directory of clones. --words limits each language's sample."""
    if not (files := sorted(directory.glob("UNER_*/*-dev.iob2"))):
        raise typer.BadParameter(f"{directory} contains no UNER_*/*-dev.iob2 file.")
    nlp = load_pipeline(model)
    for language, relative_path in OTHER_DEV_FILES.items():
        if (file := directory / relative_path).exists():
            print_language_score(nlp, language, file, words)
        else:
            print(f"{language}: skipped, since {file} does not exist")
    for file in files:
        print_language_score(nlp, get_language(file), file, words)
    print_layout_scores(nlp, files, min(words * len(files), LAYOUT_WORDS))
    zh_host_files = [file for file in files if file.name.startswith(("zh_gsd-", "en_"))]
    print_host_recall(nlp, spacy.blank("zh"), 'Latin-script names in spacy.blank("zh")', zh_host_files, LATIN_NAME)
    host = spacy.blank("xx")
    host.add_pipe("sentencizer")
    print_host_recall(nlp, host, "names with an inner period after a sentencizer", files, NAME_WITH_PERIOD)


@app.command("layout")
def score_layouts(model: str, files: list[Path], words: int = 10_000) -> None:
    """Score a sample of UNER files as paragraphs, wrapped at 60 to 80 columns, and as lists and tables of its names."""
    print_layout_scores(load_pipeline(model), files, words)


@app.command("language")
def score_language(model: str, language: str, file: Path, words: int = 10_000) -> None:
    """Score a sample of the file's sentences as raw text."""
    print_language_score(load_pipeline(model), language, file, words)


@app.command("records")
def score_records(model: str, file: Path) -> None:
    """Print each record of an annotated file whose predicted entities differ from its own."""
    texts = [join_sentences([sentence], "xx") for sentence in read_annotated(file)]
    is_correct = []
    for item, predicted in zip(texts, predict_entities(load_pipeline(model), texts), strict=True):
        is_correct.append(list(item.entities) == predicted)
        if not is_correct[-1]:
            print(f"{item.text!r}: predicted {[(item.text[start:end], label) for start, end, label in predicted]}")
    print(format_count("records correct", is_correct))


if __name__ == "__main__":
    app()
