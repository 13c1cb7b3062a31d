"""Knowledge distillation: a teacher labels transfer text once, and its logits are cached."""

import shutil
from collections.abc import Sequence
from functools import cached_property
from itertools import batched, chain
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from uner.data.sentence import Sentence, compute_word_offsets
from uner.errors import UnerError
from uner.integrity import load_run_metadata
from uner.pipelines import load_pipeline
from uner.runtime.component import TransformerEntityRecognizer, get_recognizer
from uner.runtime.metrics import Entity
from uner.runtime.viterbi import Floats, count_tags, decode_spans
from uner.storage import compute_fingerprint, write_atomically
from uner.training.features import extract_labelled_paragraphs
from uner.training.sampling import ModelLabelledSentence, SentenceChunk, TrainingCorpus, chunk_documents
from uner.training.transfer_text import read_transfer_text, replace_mentions

CONTEXT_SENTENCES = 8  # that the teacher reads together
BATCH_CHUNKS = 256
MAX_SAMPLING_RATE = 2.0  # of a short text, which the student would otherwise memorize
_UNREAD_LOGIT = -10.0  # of each tag but O, for a word that the encoder does not read, such as a trailing period


class TeacherOptions(NamedTuple):
    """[recipe.teacher]. The ratios are words of transfer text in an epoch, for each labelled word."""

    temperature: float
    weight: float
    text_ratio: float = 0.0  # of the catalogue's texts
    mention_ratio: float = 0.25  # of training sentences with replaced mentions


class Teacher:
    """A trained model. It is loaded only if logits are missing from the cache beside its directory."""

    def __init__(self, model_directory: Path, labels: Sequence[str]) -> None:
        self.model_directory, self.labels = model_directory, tuple(labels)
        self.cache_directory = model_directory.with_name("logits") / load_run_metadata(model_directory)["weights"]
        for directory in set(self.cache_directory.parent.glob("*")) - {self.cache_directory}:
            shutil.rmtree(directory, ignore_errors=True)

    @cached_property
    def recognizer(self) -> TransformerEntityRecognizer:
        recognizer = get_recognizer(load_pipeline(self.model_directory))
        if recognizer.labels != self.labels:
            raise UnerError(
                f"The teacher {self.model_directory} has the labels {', '.join(recognizer.labels)}, but the training "
                f"data has {', '.join(self.labels)}. Run its `train` step again."
            )
        return recognizer

    def label_sentences(self, sentences: list[Sentence]) -> list[Sentence]:
        """Return ModelLabelledSentences."""
        logits, offsets = self._load_logits(sentences), np.array(compute_word_offsets(sentences))
        is_first = np.isin(np.arange(len(logits)), offsets)
        spans = decode_spans(logits.astype(np.float32), boundary_mask=is_first, preset_entity_mask=is_first & False)
        indices = offsets.searchsorted(spans.starts, side="right") - 1
        columns = indices, spans.starts - offsets[indices], spans.ends - offsets[indices], spans.label_ids
        entities: list[list[Entity]] = [[] for _ in sentences]
        for index, start, end, label_id in zip(*(column.tolist() for column in columns), strict=True):
            entities[index].append(Entity(start, end, self.labels[label_id]))
        return [
            ModelLabelledSentence(sentence.words, sentence.spaces, (*group,), document=sentence.document, logits=rows)
            for sentence, group, rows in zip(sentences, entities, np.split(logits, offsets[1:]), strict=True)
        ]

    def _load_logits(self, sentences: list[Sentence]) -> Floats:
        inputs = [(sentence.text, len(sentence.words), sentence.document) for sentence in sentences]
        path = self.cache_directory / f"{compute_fingerprint(self.labels, inputs)}.npy"
        self.cache_directory.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):  # students of several sizes may train concurrently
            if not path.exists():
                chunks = batched(chunk_documents(sentences, length=CONTEXT_SENTENCES), BATCH_CHUNKS, strict=False)
                logits = np.concatenate([self._compute_logits(batch) for batch in chunks])
                with write_atomically(path) as partial, partial.open("wb") as file:
                    np.save(file, logits)
        return np.load(path)

    def _compute_logits(self, chunks: Sequence[list[Sentence]]) -> Floats:
        """Return (words, tags) in fp16."""
        paragraphs, word_indices, word_count = [], [], 0
        for sentences in chunks:
            chunk_paragraphs, _ = extract_labelled_paragraphs(SentenceChunk(sentences, is_raw_text=False), ())
            paragraphs += chunk_paragraphs
            word_indices += [word_count + index for paragraph in chunk_paragraphs for index in paragraph.token_indices]
            word_count += sum(len(sentence.words) for sentence in sentences)
        logits = np.zeros((word_count, count_tags(len(self.labels))), np.float16)
        logits[:, 1:] = _UNREAD_LOGIT
        if windows := self.recognizer.window_encoder.encode_paragraphs(paragraphs, is_parallel=True):
            logits[word_indices] = self.recognizer.backend.predict_logits(windows)
        return logits


def build_transfer_corpora(
    teacher: Teacher, options: TeacherOptions, corpora: Sequence[TrainingCorpus], text_paths: Sequence[Path]
) -> list[TrainingCorpus]:
    """Return the files of `text_paths`, and `corpora` with replaced mentions, both labelled by `teacher`."""
    if min(options) < 0 or not options.temperature:
        raise UnerError(f"In [recipe.teacher], temperature must be positive and the rest at least 0, got {options}.")
    groups = [
        (options.text_ratio, list(map(read_transfer_text, text_paths))),
        (options.mention_ratio, replace_mentions(corpora, Random(0)) if options.mention_ratio else []),
    ]
    labelled_word_count, weighted_texts = sum(corpus.word_count for corpus in corpora), []
    for ratio, texts in groups:
        word_count = sum(len(sentence.words) for sentence in chain.from_iterable(texts))
        weighted_texts += [(text, ratio * labelled_word_count / word_count) for text in texts if text and ratio]
    return [
        TrainingCorpus("xx", teacher.label_sentences(text), sampling_rate=min(rate, MAX_SAMPLING_RATE))
        for text, rate in tqdm(weighted_texts, desc="Labelling the transfer text", unit="file")
    ]
