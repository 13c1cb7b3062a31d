"""The `ner` component."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import srsly
from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc
from spacy.training import Example
from spacy.vocab import Vocab
from thinc.api import Model, Optimizer

from .alignment import IGNORE_INDEX, align_gold_tags
from .backend import Backend
from .calibration import PlattScaler
from .entities import Predictions, register_extensions, set_entities
from .files import name_file_on_error
from .metrics import UNER_LABELS
from .paragraphs import Paragraph, extract_paragraphs
from .sentences import set_sentence_starts
from .viterbi import Floats, Ints, count_tags, get_begin_tag_id, get_inside_tag_id
from .windows import Window, WindowEncoder

if TYPE_CHECKING:
    from .torch_backend.backend import TorchBackend

PIPELINE_FORMAT = 2  # 2 adds pruning gates, and a graph with 7-bit weights and no probe
MAX_BATCH_TOKENS = 100_000  # bounds the memory of `pipe`, whatever its batch_size
_SETTINGS_FILE = "component.json"


class TransformerEntityRecognizer(TrainablePipe):
    """Sets `doc.ents`, `span._.score` and sentence boundaries. Entities and boundaries that are set are retained.

    window: The maximum number of pieces in one encoder input.
    overlap: The minimum number of pieces that consecutive windows share.
    threshold: The minimum calibrated score of an entity.
    pruning_threshold: A piece whose gate probability is below this is tagged O and skips the remaining layers.
    """

    def __init__(
        self,
        vocab: Vocab,
        model: Model[Sequence[Window], Floats],
        name: str,
        *,
        window: int,
        overlap: int,
        threshold: float,
        pruning_threshold: float,
        scorer: Callable[..., dict[str, Any]] | None,
    ) -> None:
        for parameter, value in (("threshold", threshold), ("pruning_threshold", pruning_threshold)):
            if not 0 <= value <= 1:
                raise ValueError(f"{parameter} must be in [0, 1], got {value}.")
        self.vocab, self.model, self.name, self.scorer = vocab, model, name, scorer
        self.cfg: dict[str, list[str]] = {"labels": []}
        self.window, self.overlap, self.threshold = window, overlap, threshold
        self.backend.pruning_threshold = pruning_threshold
        self.calibration = PlattScaler()
        self.max_window: int | None = None  # the encoder's position count; None in files of earlier releases
        register_extensions()

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.cfg["labels"])

    @property
    def label_data(self) -> list[str]:
        """The `labels` argument of `initialize`."""
        return list(self.labels)

    @property
    def backend(self) -> Backend:
        return cast(Backend, self.model.shims[0])

    @property
    def torch_backend(self) -> TorchBackend:
        if not hasattr(self.backend, "backpropagate"):
            raise ValueError("A lite pipeline cannot be trained. Train the full one, and package it again.")
        return cast("TorchBackend", self.backend)

    @property
    def window_encoder(self) -> WindowEncoder:
        return WindowEncoder(self.backend.tokenizer, size=self.window, overlap=self.overlap)

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        for docs in _batch_docs(stream, batch_size):
            yield from super().pipe(docs, batch_size=len(docs))

    def predict(self, docs: Iterable[Doc]) -> Predictions:
        paragraphs = [extract_paragraphs(doc) for doc in docs]
        windows = self._encode_windows(paragraphs)
        return Predictions(paragraphs, self.backend.predict_logits(windows) if windows else np.zeros((0, 1)))

    def _encode_windows(self, paragraphs: list[list[Paragraph]]) -> list[Window]:
        flattened = list(chain.from_iterable(paragraphs))
        return self.window_encoder.encode_paragraphs(flattened, is_parallel=self.backend.thread_count > 1)

    def set_annotations(self, docs: Iterable[Doc], predictions: Predictions) -> None:
        register_extensions()  # unpickling does not call __init__
        docs = list(docs)
        set_entities(docs, predictions, self.labels, self.calibration, self.threshold)
        for doc, paragraphs in zip(docs, predictions.paragraphs, strict=True):
            set_sentence_starts(doc, paragraphs)

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: list[str] | None = None,
    ) -> None:
        """Load the pretrained encoder. `labels` defaults to those added and in the examples, or PER, ORG and LOC."""
        if labels is None:
            gold_labels = {entity.label_ for example in get_examples() for entity in example.reference.ents}
            labels = sorted(gold_labels.union(self.labels)) or list(UNER_LABELS)
        self._set_labels(labels)
        self.calibration = PlattScaler()
        self.torch_backend.load_pretrained(tag_count=count_tags(len(labels)))
        self.max_window = self.torch_backend.classifier.max_window

    def add_label(self, label: str) -> int:
        """Add an untrained label. Return 0 if the model already has it, and 1 otherwise."""
        if not isinstance(label, str) or not label:
            raise ValueError(f"label must be a non-empty string, got {label!r}.")
        if label in self.labels:
            return 0
        (self.replace_labels if self._has_weights else self._set_labels)([*self.labels, label])
        return 1

    @property
    def _has_weights(self) -> bool:
        return hasattr(self.backend, "tokenizer")

    def replace_labels(self, labels: Sequence[str]) -> None:
        """Predict exactly `labels`. The classifier weights of labels that the model already has are retained."""
        old_tag_ids: list[int | None] = [0]
        for label in labels:
            old_tag_ids += [
                get_tag_id(self.labels.index(label)) if label in self.labels else None
                for get_tag_id in (get_begin_tag_id, get_inside_tag_id)
            ]
        self.torch_backend.resize_classifier(old_tag_ids)
        self._set_labels(labels)

    def _set_labels(self, labels: Iterable[str]) -> None:
        self.cfg["labels"] = list(labels)
        for label in self.labels:
            self.vocab.strings.add(label)

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        backend, examples = self.torch_backend, list(examples)
        paragraphs = [extract_paragraphs(example.predicted) for example in examples]
        if windows := self._encode_windows(paragraphs):
            losses[self.name] += backend.backpropagate(windows, self._align_tags(examples, paragraphs), dropout=drop)
            if sgd:
                self.finish_update(sgd)
        return losses

    def get_loss(self, examples: Iterable[Example], scores: Predictions) -> tuple[float, Floats]:
        """Return the mean cross-entropy of the output of `predict`, and its gradient with respect to the logits."""
        import torch  # a lite wheel has neither of these

        from .torch_backend.losses import compute_loss

        if not any(scores.paragraphs):
            return 0.0, np.zeros_like(scores.logits)
        tag_ids = self._align_tags(examples, scores.paragraphs)
        logits = torch.tensor(scores.logits, requires_grad=True)
        loss = compute_loss(logits, torch.from_numpy(tag_ids)) / max(int((tag_ids != IGNORE_INDEX).sum()), 1)
        return loss.item(), torch.autograd.grad(loss, logits)[0].numpy()

    def _align_tags(self, examples: Iterable[Example], paragraphs: list[list[Paragraph]]) -> Ints:
        return np.concatenate(
            [
                align_gold_tags(example, [i for paragraph in group for i in paragraph.token_indices], self.labels)
                for example, group in zip(examples, paragraphs, strict=True)
            ]
        )

    def to_files(self) -> dict[str, bytes]:
        settings = {"format": PIPELINE_FORMAT, "labels": self.labels, "calibration": self.calibration._asdict()}
        weights = self.backend.to_files()
        settings |= {"max_window": self.max_window, "files": list(weights)}
        return {_SETTINGS_FILE: json.dumps(settings, indent=1).encode(), **weights}

    def from_files(self, read: Callable[[str], bytes]) -> Self:
        with name_file_on_error(_SETTINGS_FILE):
            settings = json.loads(read(_SETTINGS_FILE))
        if settings["format"] > PIPELINE_FORMAT:
            raise ValueError(
                f"This pipeline has format {settings['format']}, and this release reads formats 1 to "
                f"{PIPELINE_FORMAT}. Upgrade the package that loads it."
            )
        self.max_window = settings.get("max_window")
        if self.max_window and self.window > self.max_window:
            raise ValueError(f"window must be at most {self.max_window} for this encoder, got {self.window}.")
        self._set_labels(settings["labels"])
        self.calibration = PlattScaler(**settings["calibration"])
        self.backend.from_files(settings["files"], read)
        if self._has_weights:
            _ = self.window_encoder  # validates window against overlap
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return srsly.msgpack_dumps(self.to_files())

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        files: Any = srsly.msgpack_loads(bytes_data)
        return self.from_files(files.__getitem__)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)
        for name, content in self.to_files().items():
            Path(path, name).write_bytes(content)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        return self.from_files(lambda name: Path(path, name).read_bytes())


def get_recognizer(nlp: Language) -> TransformerEntityRecognizer:
    return cast(TransformerEntityRecognizer, nlp.get_pipe("ner"))


def _batch_docs(docs: Iterable[Doc], batch_size: int) -> Iterator[list[Doc]]:
    batch: list[Doc] = []
    token_count = 0
    for doc in docs:
        batch.append(doc)
        token_count += len(doc)
        if len(batch) >= batch_size or token_count >= MAX_BATCH_TOKENS:
            yield batch
            batch, token_count = [], 0
    if batch:
        yield batch
