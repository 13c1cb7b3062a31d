"""The benchmark's workloads: the real text of the test sets, with its entities."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, chain
from random import Random

from baseline import CORPORA
from uner.data.reader import read_annotated
from uner.data.treebank import RawSentence, project_entities
from uner.runtime.metrics import Entity
from uner.storage import read_record
from uner.workflow.workspace import Workspace

PAGE_WORDS = 400
CountedText = tuple[RawSentence, int]  # with its number of UD words


def load_workloads(workspace: Workspace, *, word_count: int) -> dict[str, list[CountedText]]:
    corpora = [_read_test_set(workspace, name) for name in CORPORA]
    corpus_word_count = word_count // len(corpora)
    sentences = [item for corpus in corpora for item in _sample_texts(corpus, corpus_word_count)]
    Random(0).shuffle(sentences)
    return {
        "sentences": sentences,
        "documents": [page for corpus in corpora for page in _sample_texts(_join_pages(corpus), corpus_word_count)],
        "chinese": _sample_texts(_read_test_set(workspace, "zh_gsd"), word_count // 2),
    }


def _read_test_set(workspace: Workspace, name: str) -> list[CountedText]:
    files = read_record(workspace.fetch_manifest_path, producing_step="fetch")["corpora"][name]
    sentences = read_annotated(workspace.verify_asset(files["labels"]["test"]))
    projected, _ = project_entities(sentences, workspace.verify_asset(files["treebank"]["test"]))
    return [(raw, len(sentence.words)) for raw, sentence in zip(projected, sentences, strict=True)]


def _sample_texts(texts: Iterable[CountedText], word_count: int) -> list[CountedText]:
    texts = list(texts)
    Random(0).shuffle(texts)
    totals = chain([0], accumulate(count for _, count in texts))
    return [text for text, before in zip(texts, totals, strict=False) if before < word_count]


def _join_pages(sentences: list[CountedText]) -> Iterator[CountedText]:
    """Each page is one paragraph, which is the slowest form for uner."""
    text, words = "", 0
    entities: list[Entity] = []
    for sentence, count in sentences:
        entities += [Entity(start + len(text), end + len(text), label) for start, end, label in sentence.entities]
        text, words = f"{text}{sentence.text} ", words + count
        if words >= PAGE_WORDS:
            yield RawSentence(text.rstrip(), tuple(entities)), words
            text, entities, words = "", [], 0
