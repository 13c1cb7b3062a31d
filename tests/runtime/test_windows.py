import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uner.runtime.collation import PADDING, batch_by_length, collate_rows, compute_token_order, plan_batches
from uner.runtime.paragraphs import extract_paragraphs
from uner.runtime.windows import FIRST, LAST, WHOLE, Window, WindowEncoder, compute_window_ranges

TEXTS = st.lists(st.sampled_from(["Paris", "met", "x" * 90, "北京", "qqq"]), min_size=1, max_size=40).map(" ".join)


@given(st.integers(1, 2000), st.integers(2, 130), st.data())
def test_windows_retain_each_piece_once_with_context(length, capacity, data):
    overlap = data.draw(st.integers(0, capacity - 1))
    windows = compute_window_ranges(length, capacity=capacity, overlap=overlap)
    assert [piece for _, retained in windows for piece in retained] == list(range(length))
    for context, retained in windows:
        assert len(context) <= capacity
        assert 0 <= context.start <= max(retained.start - overlap // 2, 0)
        assert length >= context.stop >= min(retained.stop + overlap // 2, length)


@given(st.lists(TEXTS, min_size=1, max_size=3), st.integers(8, 40))
def test_each_token_points_at_its_first_piece(nlp, texts, size):
    tokenizer, paragraphs = nlp.get_pipe("ner").backend.tokenizer, extract_paragraphs(nlp.make_doc("\n\n".join(texts)))
    windows = WindowEncoder(tokenizer, size=size, overlap=4).encode_paragraphs(paragraphs)
    pieces = [tokenizer.id_to_token(id) for window in windows for id in window.piece_ids[window.token_piece_indices]]
    assert [piece.lstrip("▁")[0] for piece in pieces] == [word[0] for item in paragraphs for word in item.words]
    assert all(
        window.token_piece_indices[-1] < window.retained_stop < len(window.piece_ids) <= size for window in windows
    )


@pytest.mark.parametrize("is_parallel", [False, True])
def test_tokens_that_share_a_piece_have_distinct_positions(nlp, is_parallel):
    paragraphs = extract_paragraphs(nlp.make_doc("Paris\n\nParis\n\n我在北京\n\n" * 6))
    windows = nlp.get_pipe("ner").window_encoder.encode_paragraphs(paragraphs, is_parallel=is_parallel)
    positions = [window.intra_piece_positions.tolist() for window in windows]
    assert positions == [[WHOLE], [WHOLE], [WHOLE, FIRST, LAST, WHOLE]] * 6
    assert windows[2].token_piece_indices[1] == windows[2].token_piece_indices[2]


def test_overlap_as_long_as_window_is_refused(nlp):
    with pytest.raises(ValueError, match=r"overlap must be in \[0, 14\) for window=16, got 14"):
        WindowEncoder(nlp.get_pipe("ner").backend.tokenizer, size=16, overlap=14)


@given(st.lists(st.integers(1, 300)))
def test_batches_contain_every_index_within_max_pieces(lengths):
    batches = list(batch_by_length(lengths, max_batch_pieces=256))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * lengths[batch[0]] <= 256 for batch in batches)


@given(st.lists(st.integers(3, 128), min_size=1, max_size=60), st.booleans())
def test_collation_round_trip(lengths, is_packed):
    windows = [
        Window(1000 * index + np.arange(length), np.arange(1, length - 1), np.zeros(length - 2, int), length - 1)
        for index, length in enumerate(lengths)
    ]
    plan, token_ids = plan_batches(windows, max_batch_pieces=384, is_packed=is_packed), []
    for rows in plan:
        batch, window_indices = collate_rows(windows, rows, width_step=8), np.concatenate(rows)
        is_piece = batch.sequence_ids != PADDING
        assert (batch.input_ids == 1000 * window_indices[batch.sequence_ids] + batch.position_ids)[is_piece].all()
        token_ids.append(batch.input_ids.ravel()[batch.token_piece_indices])
    actual = np.concatenate(token_ids)[compute_token_order(windows, plan)]
    assert actual.tolist() == [id for window in windows for id in window.piece_ids[1:-1]]
