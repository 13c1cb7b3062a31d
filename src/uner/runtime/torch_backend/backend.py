"""The full backend, on spacy-transformers' shim. It trains in torch, and predicts in int8 where it can."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock
from typing import Self

import numpy as np
import torch
from spacy_transformers.data_classes import HFObjects
from spacy_transformers.layers.hf_shim import HFShim
from thinc.api import Optimizer, get_torch_default_device
from torch import Tensor

from ..alignment import IGNORE_INDEX
from ..backend import FINE_TUNING_LEARN_RATE
from ..collation import Batch, Rows, collate_rows, compute_token_order, plan_batches
from ..files import TORCH_FILES
from ..onnx_backend import OnnxBackend
from ..viterbi import Floats, Ints
from ..windows import Window
from .architectures import freeze_layers, load_pretrained_encoder, resolve_commit
from .dropout import FastDropout
from .embeddings import quantize_embeddings
from .hardware import DTYPES, copy_to_device, disable_cudnn_attention, select_compute_dtype
from .layers import run_layer
from .losses import Distillation, Targets, compute_distillation_loss, compute_loss, label_pieces
from .model import TokenClassifier
from .optimizer import FusedAdamW
from .pruning import GateLayout

PRECISIONS = ("auto", "float", *DTYPES)
MAX_BATCH_PIECES = {"cpu": 2048, "cuda": 32768, "mps": 8192}
WIDTH_STEP = 8  # kernels are built and cached for each shape, and a GPU's need aligned rows
SPACY_DEFAULT_LEARN_RATE = 1e-3  # erases a pretrained transformer's weights within ten updates


@dataclass(frozen=True)
class EncoderOptions:
    """The parameters of `uner.Encoder.v1`."""

    name: str
    layers: int | None
    frozen: float
    precision: str
    revision: str | None
    halt_after: int | None
    drop_after: int | None

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise ValueError(f"precision must be one of {', '.join(PRECISIONS)}, got {self.precision!r}.")
        if not 0 <= self.frozen < 1:
            raise ValueError(f"frozen must be in [0, 1), got {self.frozen}.")

    @property
    def gate_layout(self) -> GateLayout | None:
        return GateLayout(self.halt_after, self.drop_after or self.halt_after) if self.halt_after else None


class TorchBackend(OnnxBackend, HFShim):
    """Replaces HFShim's prediction, update and serialization, which are slow and not thread-safe."""

    def __init__(self, options: EncoderOptions) -> None:
        HFShim.__init__(self, HFObjects(None, None, None), grad_scaler_config={})
        OnnxBackend.__init__(self)
        self.options, self._constructor_arguments = options, (options,)
        self._device = get_torch_default_device()
        self._unloaded_files: dict[str, bytes] = {}  # the torch model is built on first use
        self._lock = Lock()

    @property
    def device(self) -> torch.device:
        return self._device

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES.get(self.options.precision) or select_compute_dtype(self.device)

    @property
    def uses_int8(self) -> bool:
        return bool(self.sessions) and self.options.precision == "auto" and self.device.type == "cpu"

    @property
    def thread_count(self) -> int:
        return min(super().thread_count, torch.get_num_threads())

    @property
    def classifier(self) -> TokenClassifier:
        with self._lock:
            if self._unloaded_files:
                self._set_model(TokenClassifier.from_files(self._unloaded_files, self.embeddings))
        if self._model is None:
            raise ValueError("The ner component has no weights. Load a trained pipeline, or call nlp.initialize().")
        return self._model

    @cached_property
    def optimizer(self) -> FusedAdamW:
        freeze_layers(self.classifier.encoder, self.options.frozen)
        return FusedAdamW(self.classifier)

    def load_pretrained(self, *, tag_count: int) -> None:
        revision = resolve_commit(self.options.name, self.options.revision)
        self.options = options = replace(self.options, revision=revision)
        encoder, tokenizer = load_pretrained_encoder(options.name, revision=revision, layer_count=options.layers)
        self.set_tokenizer(tokenizer)
        self.embeddings, self.sessions = quantize_embeddings(encoder.get_input_embeddings()), None
        classifier = TokenClassifier(encoder, self.embeddings, tag_count=tag_count)
        classifier.set_gates(options.gate_layout if self.pruning_threshold else None)
        self._set_model(classifier)

    def resize_classifier(self, old_tag_ids: list[int | None]) -> None:
        self.classifier.resize_classifier(old_tag_ids)
        self.sessions = None
        self.release_optimizer()

    def check_trainable(self, window: int) -> None:
        """Raise ValueError if the encoder cannot be frozen as configured, or cannot read `window` pieces."""
        freeze_layers(self.classifier.encoder, self.options.frozen)
        if (limit := self.classifier.max_window) and window > limit:
            raise ValueError(f"window must be at most {limit} for the encoder {self.options.name}, got {window}.")

    def release_optimizer(self) -> None:
        self.__dict__.pop("optimizer", None)

    def _set_model(self, classifier: TokenClassifier) -> None:
        self._model, self._unloaded_files = classifier.move_to_device(self.device, self.dtype), {}
        self.release_optimizer()

    def move_to_device(self, device: torch.device) -> None:
        self._device = device
        if self._model is not None:
            self._set_model(self._model)

    def to_device(self, device_type: str, device_id: int) -> None:
        self.move_to_device(torch.device("cuda", device_id) if device_type == "gpu" else torch.device(device_type))

    def predict_logits(self, windows: Sequence[Window]) -> Floats:
        return super().predict_logits(windows) if self.uses_int8 else self.compute_logits(windows).cpu().numpy()

    def compute_logits(self, windows: Sequence[Window]) -> Tensor:
        """Like `predict_logits`, but return a tensor on the device without synchronizing."""
        if self.uses_int8:
            return torch.from_numpy(self.predict_logits(windows))
        if self.thread_count < torch.get_num_threads():
            torch.set_num_threads(self.thread_count)
        classifier, batches = self.classifier, self._plan_batches(windows)
        with torch.no_grad(), self.configure_kernels():
            logits = [
                classifier(self._collate(windows, rows), pruning_threshold=self.pruning_threshold).logits
                for rows in batches
            ]
        (token_order,) = copy_to_device([compute_token_order(windows, batches)], self.device)
        return torch.cat(logits)[token_order]

    def _collate(self, windows: Sequence[Window], rows: Rows) -> Batch[Tensor]:
        return Batch(*copy_to_device(collate_rows(windows, rows, width_step=WIDTH_STEP), self.device))

    def _plan_batches(self, windows: Sequence[Window]) -> list[Rows]:
        max_batch_pieces, is_packed = MAX_BATCH_PIECES[self.device.type], self.classifier.accepts_packed_rows
        return plan_batches(windows, max_batch_pieces=max_batch_pieces, is_packed=is_packed)

    def configure_kernels(self, *, dropout: float = 0.0) -> AbstractContextManager[object]:
        if self.device.type == "cuda":
            return disable_cudnn_attention()
        return FastDropout() if dropout and self.device.type == "cpu" else nullcontext()

    def backpropagate(self, windows: Sequence[Window], tag_ids: Ints, *, dropout: float) -> float:
        """Accumulate the gradient of the mean loss over the tokens of `windows`, and return that loss."""
        total_loss = torch.zeros((), device=self.device)
        window_tag_ids = np.split(tag_ids, np.cumsum([len(window.token_piece_indices) for window in windows]))
        token_count = max(int(np.count_nonzero(tag_ids != IGNORE_INDEX)), 1)
        for rows in self._plan_batches(windows):
            batch = collate_rows(windows, rows, width_step=WIDTH_STEP)
            batch_tag_ids = np.concatenate([window_tag_ids[index] for row in rows for index in row])
            labels = batch_tag_ids, label_pieces(windows, rows, batch, batch_tag_ids)
            *inputs, tag_tensor, piece_labels = copy_to_device([*batch, *labels], self.device)
            total_loss += self.accumulate_gradients(
                Batch(*inputs), Targets(tag_tensor, piece_labels), token_count=token_count, dropout=dropout
            )
        return total_loss.item()

    def accumulate_gradients(
        self,
        batch: Batch[Tensor],
        targets: Targets,
        *,
        token_count: Tensor | int,
        dropout: float,
        distillation: Distillation | None = None,
        layer_function: Callable[..., Tensor] = run_layer,
    ) -> Tensor:
        """Backpropagate the loss of `batch` divided by `token_count`, and return that loss without synchronizing."""
        loss_scale = self.optimizer.loss_scale  # creating the optimizer freezes layers, which must precede `forward`
        with self.configure_kernels(dropout=dropout):
            logits, gate_loss = self.classifier(
                batch,
                pruning_threshold=self.pruning_threshold,
                dropout=dropout,
                piece_labels=targets.piece_labels,
                layer_function=layer_function,
            )
        loss = compute_loss(logits, targets.tag_ids) + gate_loss
        if distillation and targets.teacher_logits is not None:
            loss = loss + compute_distillation_loss(logits, targets.teacher_logits, distillation)
        loss = loss / token_count
        (loss * loss_scale).backward()
        return loss.detach()

    def finish_update(self, optimizer: Optimizer) -> None:
        if self.optimizer.has_gradients:
            self.sessions = None  # its graph has the old weights
            is_default = optimizer.learn_rate == SPACY_DEFAULT_LEARN_RATE
            self.optimizer.configure(optimizer, FINE_TUNING_LEARN_RATE if is_default else optimizer.learn_rate)
            self.optimizer.step()
            self.optimizer.check_gradients_finite()

    def to_files(self) -> dict[str, bytes]:
        return super().to_files() | (self._unloaded_files if self._model is None else self._model.to_files())

    def from_files(self, names: Collection[str], read: Callable[[str], bytes]) -> Self:
        super().from_files(names, read)
        self._model, self._unloaded_files = None, {name: read(name) for name in names if name in TORCH_FILES}
        self.release_optimizer()
        if self._unloaded_files and not self.uses_int8:
            self._set_model(TokenClassifier.from_files(self._unloaded_files, self.embeddings))
        return self
