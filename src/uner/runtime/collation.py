"""Collating windows into the padded or packed arrays that an encoder reads."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from .viterbi import Ints
from .windows import Window

PADDING = -1
ROW_WIDTH_STEP, MIN_ROW_WIDTH = 32, 64  # wider rows pack better, but attention costs more in them

Rows = list[list[int]]  # the window indices in each row


class Batch[Array](NamedTuple):
    """The encoder's inputs, as NumPy arrays or as tensors. Tokens are in row order."""

    input_ids: Array  # (rows, pieces)
    sequence_ids: Array  # (rows, pieces): the index of each piece's window within the batch, or PADDING
    position_ids: Array  # (rows, pieces): each piece's index within its window
    token_piece_indices: Array  # (tokens,) into the flattened input_ids
    intra_piece_positions: Array  # (tokens,)


def collate_rows(windows: Sequence[Window], rows: Rows, *, width_step: int = 1, min_width: int = 0) -> Batch[Ints]:
    """Concatenate each row's windows, and pad the rows to one width. A row may be empty."""
    selected = [windows[index] for index in chain.from_iterable(rows)]
    piece_ids, token_piece_indices, intra_piece_positions, _ = zip(*selected, strict=True)
    lengths = np.array(list(map(len, piece_ids)))
    row_lengths = np.array([sum(len(windows[index].piece_ids) for index in row) for row in rows])
    is_piece = np.arange(max(round_up(int(row_lengths.max()), width_step), min_width)) < row_lengths[:, None]
    input_ids, sequence_ids, position_ids = (np.full(is_piece.shape, fill) for fill in (0, PADDING, 0))
    window_starts = lengths.cumsum() - lengths
    input_ids[is_piece] = np.concatenate(piece_ids)
    sequence_ids[is_piece] = np.arange(len(selected)).repeat(lengths)
    position_ids[is_piece] = np.arange(lengths.sum()) - window_starts.repeat(lengths)
    token_offsets = np.flatnonzero(is_piece)[window_starts].repeat(list(map(len, token_piece_indices)))
    flat_indices = np.concatenate(token_piece_indices) + token_offsets
    return Batch(input_ids, sequence_ids, position_ids, flat_indices, np.concatenate(intra_piece_positions))


def plan_batches(
    windows: Sequence[Window], *, max_batch_pieces: int, is_packed: bool, max_padding: int | None = None
) -> list[Rows]:
    """Assign windows to rows, and rows of similar length to batches. Unless `is_packed`, a row has one window."""
    lengths = [len(window.piece_ids) for window in windows]
    rows = list(pack_sequences(lengths)) if is_packed else [[index] for index in range(len(windows))]
    widths = [sum(lengths[index] for index in row) for row in rows]
    batches = batch_by_length(widths, max_batch_pieces=max_batch_pieces, max_padding=max_padding)
    return [[rows[index] for index in batch] for batch in batches]


def compute_token_order(windows: Sequence[Window], batches: Sequence[Rows]) -> Ints:
    """Return the permutation that sorts the batches' concatenated tokens into the order of `windows`."""
    window_indices = np.array([index for rows in batches for row in rows for index in row])
    token_counts = np.array([len(window.token_piece_indices) for window in windows])
    return window_indices.repeat(token_counts[window_indices]).argsort(kind="stable")


def round_up(length: int, step: int) -> int:
    return -(-length // step) * step


def pack_sequences(lengths: Sequence[int], *, min_width: int = MIN_ROW_WIDTH) -> Iterator[list[int]]:
    """Yield rows of indices. Each starts with the longest remaining sequence, and adds the longest that fit."""
    indices_by_length: dict[int, list[int]] = {}
    for index, length in enumerate(lengths):
        indices_by_length.setdefault(length, []).append(index)
    sorted_lengths = sorted(indices_by_length)
    while sorted_lengths:
        longest = sorted_lengths[-1]
        row, remaining_length = [], min_width if longest <= min_width else round_up(longest, ROW_WIDTH_STEP)
        while fitting_count := bisect_right(sorted_lengths, remaining_length):
            length = sorted_lengths[fitting_count - 1]
            row.append(indices_by_length[length].pop())
            remaining_length -= length
            if not indices_by_length[length]:
                del sorted_lengths[fitting_count - 1]
        yield row


def batch_by_length(
    lengths: Sequence[int], *, max_batch_pieces: int, max_padding: int | None = None
) -> Iterator[list[int]]:
    """Group indices of similar length, up to `max_batch_pieces` including padding.

    `max_padding` defaults to an eighth of `max_batch_pieces`.
    """
    batch: list[int] = []
    padding = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if batch:
            width = lengths[batch[0]]
            padding += width - lengths[index]
            if (len(batch) + 1) * width > max_batch_pieces or padding > (max_padding or max_batch_pieces // 8):
                yield batch
                batch, padding = [], 0
        batch.append(index)
    if batch:
        yield batch
