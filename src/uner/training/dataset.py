"""The input pipeline: pools of chunks to collated batches, in worker processes where there are cores to spare."""

import gc
import sys
from collections.abc import Generator, Iterator, Sequence
from itertools import accumulate, batched, chain, islice
from math import ceil
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from uner.runtime.alignment import IGNORE_INDEX
from uner.runtime.collation import Batch, Rows, collate_rows, pack_sequences, round_up
from uner.runtime.threads import count_available_threads
from uner.runtime.torch_backend.backend import WIDTH_STEP
from uner.runtime.torch_backend.losses import label_pieces
from uner.runtime.viterbi import Floats, Ints, count_tags
from uner.training.chunks import ChunkSampler, Pool
from uner.training.features import LabelledWindow, featurize_chunks

MAX_WORKER_COUNT = 6


class MicroBatch(NamedTuple):
    """The token arrays are padded to a multiple of the piece count, so that their shape rarely changes."""

    inputs: Batch[Ints]
    tag_ids: Ints  # (tokens,), and IGNORE_INDEX for padding
    piece_labels: Ints  # (rows * pieces,)
    teacher_logits: Floats | None  # (tokens, tags), and NaN for a token that has none


class TrainingBatch(NamedTuple):
    micro_batches: list[MicroBatch]
    word_count: int


class BatchDataset(IterableDataset[list[TrainingBatch]]):
    """Yields each pool's batches. Their content and order do not depend on the device or the number of workers.

    is_packed: Whether a row may contain several windows. If so, each row is one window wide.
    has_fixed_shape: Whether to add empty rows to a batch that has too few.
    """

    def __init__(
        self,
        sampler: ChunkSampler,
        *,
        is_packed: bool,
        has_fixed_shape: bool = False,
        micro_batch_count: int = 1,
    ) -> None:
        self.sampler = sampler
        self.is_packed, self.has_fixed_shape, self.micro_batch_count = is_packed, has_fixed_shape, micro_batch_count
        self.row_width = round_up(sampler.encoder.size, WIDTH_STEP)
        self.row_count = max(round(sampler.options.batch_pieces / self.row_width), 1)

    def __iter__(self) -> Iterator[list[TrainingBatch]]:
        worker = get_worker_info()
        pools = self.sampler.iter_pools()
        return map(self._build_batches, islice(pools, worker.id, None, worker.num_workers) if worker else pools)

    def iter_batches(self, *, skip: int = 0, worker_count: int = 0) -> Generator[TrainingBatch]:
        loader = DataLoader(
            self,
            batch_size=None,
            collate_fn=list,  # NumPy arrays go through a pipe; tensors would need shared memory, which is often small
            num_workers=worker_count,
            multiprocessing_context="fork" if worker_count else None,  # shares the corpora without pickling them
            generator=torch.Generator(),
        )
        gc.freeze()  # a forked worker must not collect this process's CUDA objects
        try:
            pools = iter(loader)
        finally:
            gc.unfreeze()
        yield from islice(chain.from_iterable(pools), skip, None)

    def featurize_pool(self, pool: Pool) -> list[LabelledWindow]:
        chunks = [chunk for chunk, _ in self.sampler.sample_chunks(pool)]
        return featurize_chunks(chunks, self.sampler.labels, self.sampler.encoder)

    def _build_batches(self, pool: Pool) -> list[TrainingBatch]:
        windows = self.featurize_pool(pool)
        if batch_sentences := self.sampler.options.batch_sentences:
            groups = batched(windows, batch_sentences, strict=False)
            return [self._collate_batch(group, self._pack_rows(group), row_count=0) for group in groups]
        rows = self._pack_rows(windows)
        Random(pool.seed).shuffle(rows)
        batch_count = ceil(len(rows) / self.row_count)
        return [self._collate_batch(windows, rows[index::batch_count], self.row_count) for index in range(batch_count)]

    def _pack_rows(self, windows: Sequence[LabelledWindow]) -> Rows:
        return list(pack_sequences([len(item.window.piece_ids) for item in windows], min_width=self.row_width))

    def _collate_batch(self, windows: Sequence[LabelledWindow], rows: Rows, row_count: int) -> TrainingBatch:
        word_count = round(sum(windows[index].word_count for row in rows for index in row))
        part_count = min(self.micro_batch_count, len(rows))
        min_row_count = ceil(row_count / self.micro_batch_count) * self.has_fixed_shape
        parts = [[[windows[index] for index in row] for row in rows[part::part_count]] for part in range(part_count)]
        return TrainingBatch([self._collate_micro_batch(part, min_row_count) for part in parts], word_count)

    def _collate_micro_batch(self, window_rows: list[list[LabelledWindow]], min_row_count: int) -> MicroBatch:
        items = list(chain.from_iterable(window_rows))
        windows, indices = [item.window for item in items], iter(range(len(items)))
        if self.is_packed:
            rows = [list(islice(indices, len(row))) for row in window_rows] + [[]] * (min_row_count - len(window_rows))
            batch = collate_rows(windows, rows, min_width=self.row_width)
        else:
            rows = [[index] for index in indices]
            batch = collate_rows(windows, rows, width_step=WIDTH_STEP)
        tag_ids = np.concatenate([item.tag_ids for item in items])
        piece_labels = label_pieces(windows, rows, batch, tag_ids)
        padding = np.arange(-len(tag_ids) % batch.input_ids.size)  # distinct indices, so their gradients do not collide
        batch = batch._replace(
            token_piece_indices=np.concatenate([batch.token_piece_indices, padding]),
            intra_piece_positions=np.concatenate([batch.intra_piece_positions, np.zeros_like(padding)]),
        )
        tag_ids = np.concatenate([tag_ids, np.full_like(padding, IGNORE_INDEX)])
        teacher_logits = self._collate_teacher_logits(items, len(tag_ids)) if self.sampler.has_transfer_text else None
        return MicroBatch(batch, tag_ids, piece_labels, teacher_logits)

    def _collate_teacher_logits(self, items: Sequence[LabelledWindow], token_count: int) -> Floats:
        logits = np.full((token_count, count_tags(len(self.sampler.labels))), np.nan, np.float32)
        for item, stop in zip(items, accumulate(len(item.tag_ids) for item in items), strict=True):
            if item.teacher_logits is not None:
                logits[stop - len(item.tag_ids) : stop] = item.teacher_logits
        return logits


def count_loader_workers(device: torch.device) -> int:
    """On a CPU the model needs every core, and featurization is under 2% of a step."""
    if device.type == "cpu" or sys.platform != "linux":
        return 0
    return min(count_available_threads() - 1, MAX_WORKER_COUNT)
