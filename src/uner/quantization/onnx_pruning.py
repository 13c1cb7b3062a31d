"""Token pruning in an ONNX graph: the gates, and the indices that compact the remaining pieces."""

from typing import Any, NamedTuple

import numpy as np
import torch
from onnx import TensorProto

from uner.quantization.onnx_builder import MICROSOFT_DOMAIN, GraphBuilder
from uner.runtime.collation import PADDING
from uner.runtime.onnx_sessions import THRESHOLD_INPUT_NAME


class Selection(NamedTuple):
    """Graph values that describe the active pieces. Matrix multiplications read them flat, and attention in rows."""

    mask: str  # (rows * pieces,)
    indices: str  # (active,) into all pieces
    to_rows: str  # (rows, slots) into the active pieces
    from_rows: str  # (active,) into the flattened slots
    sequence_ids: str  # (rows, slots), and a negative value for an unused slot


def add_gate(graph: GraphBuilder, gate: Any, states: str, previous: Selection | None) -> Selection:
    """Select the pieces that `gate` retains. `states` is (active, width) for the pieces of `previous`."""
    norm, hidden, _, output = gate
    normalized = graph.add("LayerNormalization", states, torch.ones(hidden.in_features), epsilon=norm.eps)
    values = graph.add("Gemm", normalized, hidden.weight, hidden.bias, transB=1)
    logits = graph.add("Gemm", graph.add("Gelu", values, domain=MICROSOFT_DOMAIN), output.weight, output.bias, transB=1)
    is_open = graph.add("GreaterOrEqual", graph.add("Sigmoid", _flatten(graph, logits)), THRESHOLD_INPUT_NAME)
    is_first = graph.add("Equal", _flatten(graph, "positions"), 0)
    if previous:
        is_open = graph.add("Or", is_open, graph.add("Gather", is_first, previous.indices))
        return _select(graph, graph.add("ScatterElements", previous.mask, previous.indices, is_open))
    is_piece = graph.add("Greater", _flatten(graph, "owners"), PADDING)
    return _select(graph, graph.add("And", graph.add("Or", is_open, is_first), is_piece))


def _select(graph: GraphBuilder, mask: str) -> Selection:
    shape, indices = graph.add("Shape", "ids"), _flatten(graph, graph.add("NonZero", mask))
    counts = graph.add("Cast", mask, to=TensorProto.INT64)
    row_counts = graph.add("Reshape", counts, shape)
    slot_count = _flatten(graph, graph.add("ReduceMax", graph.add("ReduceSum", row_counts, [1])))
    is_used, columns = graph.add_node("TopK", 2, row_counts, slot_count)  # stable, so pieces stay in order
    # An unused slot repeats an active piece, or gets index -1, which wraps around.
    ranks = graph.add("Reshape", graph.add("Sub", graph.add("CumSum", counts, 0), 1), shape)
    is_used = graph.add("Cast", is_used, to=TensorProto.BOOL)
    sequence_ids = graph.add("Where", is_used, graph.add("GatherElements", "owners", columns, axis=1), np.int64(-2))
    from_rows = _flatten(graph, graph.add("NonZero", _flatten(graph, is_used)))
    return Selection(mask, indices, graph.add("GatherElements", ranks, columns, axis=1), from_rows, sequence_ids)


def _flatten(graph: GraphBuilder, values: str) -> str:
    return graph.add("Reshape", values, [-1])
