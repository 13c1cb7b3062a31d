"""The forward pass of a BERT-shaped layer over packed rows, optionally for a subset of the pieces."""

import torch
from torch import Tensor
from torch.nn import functional

from .architectures import LayerModules


def build_attention_bias(sequence_ids: Tensor, key_mask: Tensor | None, dtype: torch.dtype) -> Tensor:
    """Return (rows, 1, pieces, pieces). A piece attends to the pieces of its own window that are in `key_mask`."""
    key_ids = sequence_ids if key_mask is None else sequence_ids.where(key_mask.view_as(sequence_ids), -2)
    is_masked = sequence_ids[:, None, :, None] != key_ids[:, None, None, :]
    return is_masked.to(dtype) * -1e4  # finite, so that a fully masked row gives no NaN


def run_layer(
    layer: LayerModules,
    states: Tensor,
    attention_bias: Tensor,
    *,
    head_count: int,
    dropout: float,
    query_indices: Tensor | None = None,
    key_indices: Tensor | None = None,
) -> Tensor:
    """Map states of shape (rows * pieces, width) to the layer's output.

    Only the pieces in `query_indices` are updated, and only those in `key_indices` get keys and values. None means all.
    """

    def project_to_heads(linear: torch.nn.Linear, inputs: Tensor, indices: Tensor | None) -> Tensor:
        outputs = linear(inputs)
        if indices is not None:
            outputs = states.new_zeros(states.shape).index_copy_(0, indices, outputs)
        return outputs.view(len(attention_bias), -1, head_count, states.shape[1] // head_count).transpose(1, 2)

    inputs, key_inputs = select_pieces(states, query_indices), select_pieces(states, key_indices)
    attended = _attend(
        project_to_heads(layer.query, inputs, query_indices),
        project_to_heads(layer.key, key_inputs, key_indices),
        project_to_heads(layer.value, key_inputs, key_indices),
        attention_bias,
        dropout,
    )
    attended = select_pieces(attended.transpose(1, 2).reshape(states.shape), query_indices)
    hidden = layer.attention_norm(inputs + apply_dropout(layer.attention_output(attended), dropout))
    outputs = layer.output(functional.gelu(layer.intermediate(hidden)))
    outputs = layer.output_norm(hidden + apply_dropout(outputs, dropout))
    return outputs if query_indices is None else states.index_copy(0, query_indices, outputs)


def select_pieces(values: Tensor, indices: Tensor | None) -> Tensor:
    return values if indices is None else values.index_select(0, indices)


def apply_dropout(values: Tensor, probability: float) -> Tensor:
    return functional.dropout(values, probability) if probability else values


def _attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor, dropout: float) -> Tensor:
    if queries.is_cpu and (queries.requires_grad or dropout):  # the fused kernel's backward pass is slow on a CPU
        weights = torch.add(bias, queries @ keys.mT, alpha=queries.shape[-1] ** -0.5).softmax(-1)
        return apply_dropout(weights, dropout) @ values
    return functional.scaled_dot_product_attention(queries, keys, values, bias, dropout)
