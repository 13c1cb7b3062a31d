"""Encoding paragraphs as overlapping windows of piece ids."""

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from math import ceil
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from .paragraphs import Paragraph
from .viterbi import Ints

# One piece can cover several tokens, as 北京 covers two characters. The classifier scores each position within a piece
# separately, so an entity can start or end inside one.
WHOLE, FIRST, MIDDLE, LAST = range(4)
INTRA_PIECE_POSITION_COUNT = 4
_POSITIONS = np.array([[WHOLE, FIRST], [LAST, MIDDLE]])  # by whether the previous and the next token share the piece
MIN_PARALLEL_PARAGRAPHS = 16


class Window(NamedTuple):
    """One input sequence of the encoder, and the tokens whose tags are read from it."""

    piece_ids: Ints  # (pieces,) including the special pieces at both ends
    token_piece_indices: Ints  # (tokens,) into piece_ids
    intra_piece_positions: Ints  # (tokens,)
    retained_stop: int  # the pieces from this index on are only context


class WindowEncoder:
    """Encodes paragraphs as windows of at most `size` pieces that overlap by at least `overlap`."""

    def __init__(self, tokenizer: Tokenizer, *, size: int, overlap: int) -> None:
        self.tokenizer, self.size, self.overlap = tokenizer, size, overlap
        probe = tokenizer.encode("a")
        content = [index for index, sequence in enumerate(probe.sequence_ids) if sequence is not None]
        self.prefix_ids, self.suffix_ids = probe.ids[: content[0]], probe.ids[content[-1] + 1 :]
        self.max_content_length = size - len(self.prefix_ids) - len(self.suffix_ids)
        if not 0 <= overlap < self.max_content_length:
            raise ValueError(f"overlap must be in [0, {self.max_content_length}) for window={size}, got {overlap}.")

    def encode_paragraphs(self, paragraphs: Sequence[Paragraph], *, is_parallel: bool = False) -> list[Window]:
        """Return windows that contain each token of each paragraph exactly once, in order."""
        if not paragraphs:
            return []
        texts, token_starts = zip(*map(Paragraph.render_text, paragraphs), strict=True)
        if is_parallel and len(texts) >= MIN_PARALLEL_PARAGRAPHS:
            encodings = self.tokenizer.encode_batch(texts, add_special_tokens=False)
        else:
            encodings = [self.tokenizer.encode(text, add_special_tokens=False) for text in texts]
        piece_starts = [list(map(itemgetter(0), encoding.offsets)) for encoding in encodings]
        piece_indices, positions = _locate_tokens([len(text) for text in texts], token_starts, piece_starts)
        windows: list[Window] = []
        token_ranges = pairwise(accumulate(map(len, token_starts), initial=0))
        for encoding, (first, stop) in zip(encodings, token_ranges, strict=True):
            windows += self._split_windows(encoding.ids, piece_indices[first:stop], positions[first:stop])
        return windows

    def _split_windows(self, piece_ids: list[int], piece_indices: Ints, positions: Ints) -> list[Window]:
        ranges = compute_window_ranges(len(piece_ids) or 1, capacity=self.max_content_length, overlap=self.overlap)
        windows = []
        for context, retained in ranges:
            tokens = slice(*piece_indices.searchsorted([retained.start, retained.stop])) if ranges[1:] else slice(None)
            if len(window_positions := positions[tokens]):
                shift = len(self.prefix_ids) - context.start
                window_ids = np.array(self.prefix_ids + piece_ids[context.start : context.stop] + self.suffix_ids)
                windows.append(
                    Window(window_ids, piece_indices[tokens] + shift, window_positions, retained.stop + shift)
                )
        return windows


def _locate_tokens(
    text_lengths: list[int], token_starts: Sequence[list[int]], piece_starts: Sequence[list[int]]
) -> tuple[Ints, Ints]:
    """Return each token's piece index within its paragraph, and its intra-piece position. Both are (tokens,)."""
    text_offsets = np.array([*accumulate(text_lengths[:-1], lambda total, length: total + length + 1, initial=0)])
    token_counts, piece_counts = (np.array(list(map(len, starts))) for starts in (token_starts, piece_starts))
    tokens = np.fromiter(chain.from_iterable(token_starts), np.int64) + text_offsets.repeat(token_counts)
    pieces = np.fromiter(chain.from_iterable(piece_starts), np.int64) + text_offsets.repeat(piece_counts)
    first_pieces = (piece_counts.cumsum() - piece_counts).repeat(token_counts)
    # The last piece that starts at or before the token's first character. This skips a standalone word-start marker.
    piece_indices = np.maximum(pieces.searchsorted(tokens, side="right") - 1 - first_pieces, 0)
    shares_previous = np.zeros(len(tokens) + 1, dtype=np.int64)
    shares_previous[1:-1] = piece_indices[1:] == piece_indices[:-1]
    shares_previous[token_counts.cumsum()] = 0
    return piece_indices, _POSITIONS[shares_previous[:-1], shares_previous[1:]]


def compute_window_ranges(length: int, *, capacity: int, overlap: int) -> list[tuple[range, range]]:
    """Cover `length` pieces with the fewest equal windows. Return each one's range, and its retained middle range."""
    if length <= capacity:
        return [(range(length), range(length))]
    count = ceil((length - overlap) / (capacity - overlap))
    size = ceil((length + (count - 1) * overlap) / count)
    starts = [index * (length - size) // (count - 1) for index in range(count)]
    boundaries = [0, *((left + size + right) // 2 for left, right in pairwise(starts)), length]
    return [
        (range(start, start + size), range(*ends)) for start, ends in zip(starts, pairwise(boundaries), strict=True)
    ]
