"""One optimizer step. On a GPU it is a single CUDA graph, and does not synchronize with the host."""

import os
from collections.abc import Callable, Sequence
from itertools import batched

import torch
from thinc.api import Optimizer
from torch import Tensor

from uner.runtime.alignment import IGNORE_INDEX
from uner.runtime.collation import Batch
from uner.runtime.torch_backend.backend import TorchBackend
from uner.runtime.torch_backend.hardware import copy_to_device
from uner.runtime.torch_backend.layers import run_layer
from uner.runtime.torch_backend.losses import Distillation, Targets
from uner.training.cuda_graphs import GraphedFunction
from uner.training.dataset import TrainingBatch


def _compile_layer() -> Callable[..., Tensor]:
    """Fuse a layer's elementwise operations. Without Triton or a C compiler, torch warns and runs it uncompiled."""
    return torch._dynamo.config.patch(suppress_errors=True)(torch.compile(run_layer, dynamic=False))


class TrainingStep:
    """`loss_sum` is a scalar on the device that accumulates each step's mean loss."""

    def __init__(
        self,
        backend: TorchBackend,
        *,
        dropout: float,
        distillation: Distillation | None = None,
        is_compiled: bool = False,
    ) -> None:
        self.backend, self.dropout, self.distillation = backend, dropout, distillation
        self.optimizer, self.loss_sum = backend.optimizer, torch.zeros((), device=backend.device)
        is_capturable = backend.device.type == "cuda" and backend.classifier.accepts_packed_rows
        self.uses_cuda_graphs = is_capturable and os.environ.get("UNER_CUDA_GRAPHS") != "0"
        self._layer_function = _compile_layer() if is_compiled and self.uses_cuda_graphs else run_layer
        self._run: Callable[[Sequence[Tensor]], None] = (
            GraphedFunction(self._update_weights) if self.uses_cuda_graphs else self._update_weights
        )

    def __call__(self, batch: TrainingBatch, settings: Optimizer, *, seed: int) -> None:
        """`settings` supplies the learning rate and Adam's hyperparameters. `seed` determines the dropout masks."""
        device, tensors = self.backend.device, []
        for inputs, tag_ids, piece_labels, teacher_logits in batch.micro_batches:
            tensors += copy_to_device([*inputs, tag_ids, piece_labels], device)
            if teacher_logits is not None:
                tensors += copy_to_device([teacher_logits], device)
        (torch.cuda.manual_seed if device.type == "cuda" else torch.manual_seed)(seed)
        self.optimizer.configure(settings, settings.learn_rate)
        self._run(tensors)

    def _update_weights(self, tensors: Sequence[Tensor]) -> None:
        input_count = len(Batch._fields)
        micro_batches = list(batched(tensors, input_count + 2 + bool(self.distillation), strict=True))
        token_count = torch.stack([(part[input_count] != IGNORE_INDEX).sum() for part in micro_batches]).sum()
        for part in micro_batches:
            self.loss_sum += self.backend.accumulate_gradients(
                Batch(*part[:input_count]),
                Targets(*part[input_count:]),
                token_count=token_count,
                dropout=self.dropout,
                distillation=self.distillation,
                layer_function=self._layer_function,
            )
        self.optimizer.step()
