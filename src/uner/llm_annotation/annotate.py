"""Labels a corpus with a language model, and scores the result against the corpus's labels."""

import logging
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from uner.analysis.published import get_published_table
from uner.data.iob2 import write_iob2
from uner.data.reader import read_annotated
from uner.data.sentence import Sentence, count_labels
from uner.errors import UnerError
from uner.evaluation.files import drop_histograms, score_sentences
from uner.llm_annotation.answers import Mention, map_mentions
from uner.llm_annotation.client import AnnotationClient, AnnotationError
from uner.runtime.metrics import UNER_LABELS
from uner.storage import Record, check_output_path

MAX_CONSECUTIVE_FAILURES = 50

logger = logging.getLogger(__name__)


def annotate_file(
    path: Path, output: Path, client: AnnotationClient, *, max_sentences: int, concurrency: int, encoding: str = "utf-8"
) -> Record:
    """`max_sentences=0` labels all. A failed sentence is logged, and omitted from the output and the scores."""
    check_output_path(output, [path])
    corpus = read_annotated(path, encoding=encoding)[: max_sentences or None]
    answers = _request_answers(client, path, corpus, concurrency)
    gold = [sentence for sentence in corpus if sentence.text in answers]
    mapped = [map_mentions(sentence.words, answers[sentence.text]) for sentence in gold]
    predicted = [replace(sentence, entities=entities) for sentence, (entities, _) in zip(gold, mapped, strict=True)]
    if predicted:
        write_iob2(output, predicted, annotator=f"model:{client.model}")
    gold_counts, predicted_counts = count_labels(gold), count_labels(predicted)
    return {
        "model": client.model,
        "guidelines": client.guidelines.name,
        "sentences": len(corpus),
        "failed": len(corpus) - len(gold),
        "mentions": sum(len(answers[sentence.text]) for sentence in gold),
        "unmapped": sum(len(unmapped) for _, unmapped in mapped),
        "counts": {label: {"model": predicted_counts[label], "corpus": gold_counts[label]} for label in UNER_LABELS},
        "scores": drop_histograms(score_sentences(gold, predicted)) if gold_counts else None,
        "human_agreement": get_published_table(path, "agreement"),
    }


def _request_answers(
    client: AnnotationClient, path: Path, corpus: list[Sentence], concurrency: int
) -> dict[str, list[Mention]]:
    lines = {sentence.text: sentence.line for sentence in reversed(corpus)}
    answers: dict[str, list[Mention]] = {}
    consecutive_failures = Counter[str]()
    executor = ThreadPoolExecutor(concurrency)
    try:
        futures = {
            text: executor.submit(client.request_annotations, text) for text in sorted(lines, key=lines.__getitem__)
        }
        for text, future in tqdm(futures.items(), desc=path.name, unit="sentence", mininterval=1):
            try:
                answers[text] = future.result()
                consecutive_failures.clear()
            except AnnotationError as error:
                logger.warning(f"{path}:{lines[text]}: {error}.")
                consecutive_failures[str(error)] += 1
                if consecutive_failures.total() >= MAX_CONSECUTIVE_FAILURES:
                    ((cause, _),) = consecutive_failures.most_common(1)
                    raise UnerError(f"{MAX_CONSECUTIVE_FAILURES} consecutive sentences failed: {cause}.") from None
    finally:
        executor.shutdown(cancel_futures=True)  # requests in flight finish and are cached
    return answers
