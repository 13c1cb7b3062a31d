"""Exporting a TokenClassifier as an ONNX graph whose encoder multiplies in int8.

All scales are static, so a text's result does not depend on the other texts in its batch.
"""

from collections.abc import Sequence

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor
from torch.nn import LayerNorm, Linear

from uner.quantization.gptq import quantize_weights
from uner.quantization.observers import QuantizationParameters, calibrate_activations
from uner.quantization.onnx_builder import MICROSOFT_DOMAIN, GraphBuilder
from uner.quantization.onnx_pruning import Selection, add_gate
from uner.runtime.onnx_sessions import THRESHOLD_INPUT_NAME
from uner.runtime.torch_backend.architectures import EncoderModules, LayerModules
from uner.runtime.torch_backend.backend import TorchBackend
from uner.runtime.torch_backend.pruning import Gates, mask_pruned_logits
from uner.runtime.windows import INTRA_PIECE_POSITION_COUNT, WHOLE, Window

_INPUT_TYPES = {
    **dict.fromkeys(("ids", "owners", "positions"), (TensorProto.INT64, ["rows", "pieces"])),
    **dict.fromkeys(("units", "places"), (TensorProto.INT64, ["tokens"])),
    "codes": (TensorProto.INT8, ["vocabulary", "width"]),
    "scales": (TensorProto.FLOAT, ["vocabulary", 1]),
}


@torch.no_grad()
def export_onnx_graph(backend: TorchBackend, windows: Sequence[Window]) -> bytes:
    """Calibrate the activation scales on `windows`, and return the graph. The encoder must be BERT-shaped."""
    classifier = backend.classifier
    modules, gates = classifier.encoder_modules, classifier.gates if backend.pruning_threshold else None
    assert modules
    graph = _EncoderGraph(modules, calibrate_activations(backend, modules, windows))
    if not gates:
        return graph.serialize(_INPUT_TYPES, graph.add_head(graph.add_encoder(), classifier.head))
    states, is_active = graph.add_pruned_encoder(gates)
    tag_count = classifier.head.out_features // INTRA_PIECE_POSITION_COUNT
    outside = mask_pruned_logits(torch.zeros(1, tag_count), torch.tensor([False]))
    logits = graph.add(
        "Where", graph.add("Unsqueeze", is_active, [1]), graph.add_head(states, classifier.head), outside
    )
    return graph.serialize({**_INPUT_TYPES, THRESHOLD_INPUT_NAME: (TensorProto.FLOAT, [1])}, logits)


class _EncoderGraph(GraphBuilder):
    """States are flat: (pieces, width). "Centred" states lack the next input's offset, which a later bias restores."""

    def __init__(self, modules: EncoderModules, parameters: dict[Linear, QuantizationParameters]) -> None:
        super().__init__()
        self.modules, self.parameters = modules, parameters
        self.row_shape = self.add("Concat", self.add("Shape", "ids"), [modules.layers[0].key.out_features], axis=0)
        self.dense_bias = self._add_attention_bias("owners", "owners")

    def add_encoder(self) -> str:
        """Return each token's final state."""
        *layers, last = self.modules.layers
        centred = self._add_norm(*self._add_dense_layers(layers), self.parameters[last.key].offset)
        # After the last attention, only the pieces whose tags are read matter.
        attended, centred = (self.add("Gather", value, "units") for value in (self._attend(last, centred), centred))
        return self._add_norm(self._finish_layer(last, attended, centred), last.output_norm)

    def add_pruned_encoder(self, gates: Gates) -> tuple[str, str]:
        """Return each token's final state, and whether its piece passed all gates."""
        halt_after, drop_after = gates.layout
        all_states = states = self._add_norm(*self._add_dense_layers(self.modules.layers[:halt_after]))
        selection = None
        for index, layer in list(enumerate(self.modules.layers))[halt_after:]:
            if str(index) in gates:
                selection = add_gate(self, gates[str(index)], states, selection)
                states = self.add("Gather", all_states, selection.indices)
            assert selection
            offset = self.parameters[layer.key].offset
            centred = self.add("Sub", states, offset)
            halted = self.add("Sub", all_states, offset) if index < drop_after else None
            attended = self._attend(layer, centred, selection, halted)
            states = self._add_norm(self._finish_layer(layer, attended, centred), layer.output_norm)
            all_states = self.add("ScatterND", all_states, self.add("Unsqueeze", selection.indices, [1]), states)
        assert selection
        return self.add("Gather", all_states, "units"), self.add("Gather", selection.mask, "units")

    def _add_dense_layers(self, layers: list[LayerModules]) -> tuple[str, LayerNorm]:
        """Add the embeddings and `layers`. Return the states before the last norm, and that norm."""
        quantized = self.add("Cast", self.add("Gather", "codes", "ids"), to=TensorProto.FLOAT)
        words = self.add("Mul", quantized, self.add("Gather", "scales", "ids"))
        states = self.add("Add", words, self.add("Gather", self.modules.compute_position_table(), "positions"))
        states, norm = self.add("Flatten", states, axis=2), self.modules.embeddings.LayerNorm
        for layer in layers:
            centred = self._add_norm(states, norm, self.parameters[layer.key].offset)
            states, norm = self._finish_layer(layer, self._attend(layer, centred), centred), layer.output_norm
        return states, norm

    def _add_attention_bias(self, query_ids: str, key_ids: str) -> str:
        """Return (rows, 1, queries, keys). A piece attends only to the pieces of its own window."""
        is_same = self.add("Equal", self.add("Unsqueeze", key_ids, [1, 2]), self.add("Unsqueeze", query_ids, [1, 3]))
        return self.add("Where", is_same, np.float32(0), np.float32(-1e9))

    def _add_norm(self, states: str, norm: LayerNorm, offset: Tensor | int = 0) -> str:
        return self.add("LayerNormalization", states, norm.weight.float(), norm.bias.float() - offset, epsilon=norm.eps)

    def _attend(
        self, layer: LayerModules, centred: str, selection: Selection | None = None, all_centred: str | None = None
    ) -> str:
        """Attend from the pieces in `centred` to themselves, or to `all_centred` if pruned pieces remain as keys.

        The result is in the quantization steps of the attention output's input.
        """
        inputs, outputs = self.parameters[layer.key], self.parameters[layer.attention_output]
        linears = layer.query, layer.key, layer.value
        weights, biases = [linear.weight.float() for linear in linears], [linear.bias.float() for linear in linears]
        # Attention averages the values, so the next input's scale and offset fold into the value projection.
        weights[2], biases[2] = weights[2] / outputs.scale[:, None], (biases[2] - outputs.offset) / outputs.scale
        quantized = quantize_weights(torch.cat(weights), torch.cat(biases), inputs)
        query_bytes = self._quantize(self.add("Mul", centred, 1 / inputs.scale), inputs)
        key_bytes = self._quantize(self.add("Mul", all_centred, 1 / inputs.scale), inputs) if all_centred else None
        projections = []
        for index, part in enumerate(zip(*(tensor.chunk(3, -1) for tensor in quantized), strict=True)):
            source = key_bytes if index and key_bytes else query_bytes
            flat = self._add_quantized_matmul(source, inputs, *part)
            if selection and source == query_bytes:
                projections.append(self.add("Gather", flat, selection.to_rows))
            else:
                projections.append(self.add("Reshape", flat, self.row_shape))
        bias, head_count = self.dense_bias, self.modules.head_count
        if selection:
            bias = self._add_attention_bias(selection.sequence_ids, "owners" if key_bytes else selection.sequence_ids)
        attended = self.add("Attention", *projections, bias, q_num_heads=head_count, kv_num_heads=head_count)
        attended = self.add("Reshape", attended, [-1, layer.key.out_features])
        return self.add("Gather", attended, selection.from_rows) if selection else attended

    def _finish_layer(self, layer: LayerModules, attended: str, centred: str) -> str:
        """Add the attention output and the feed-forward block. Return the states before the layer's last norm."""
        narrow, wide = self.parameters[layer.intermediate], self.parameters[layer.output]
        projected = self._add_linear(attended, layer.attention_output, self.parameters[layer.key].offset)
        centred = self._add_norm(self.add("Add", projected, centred), layer.attention_norm, narrow.offset)
        expanded = self._add_linear(self.add("Mul", centred, 1 / narrow.scale), layer.intermediate)
        activations = self.add("Mul", self.add("Gelu", expanded, domain=MICROSOFT_DOMAIN), 1 / wide.scale)
        return self.add("Add", self._add_linear(activations, layer.output, narrow.offset), centred)

    def _add_linear(self, steps: str, linear: Linear, residual_offset: Tensor | int = 0) -> str:
        inputs = self.parameters[linear]
        quantized = quantize_weights(linear.weight.float(), linear.bias.float() + residual_offset, inputs)
        return self._add_quantized_matmul(self._quantize(steps, inputs), inputs, *quantized)

    def _quantize(self, steps: str, parameters: QuantizationParameters) -> str:
        return self.add("QuantizeLinear", steps, np.float32(1), np.uint8(parameters.zero_point))

    def _add_quantized_matmul(
        self, values: str, inputs: QuantizationParameters, weights: Tensor, scales: Tensor, bias: Tensor
    ) -> str:
        arguments = values, weights, np.float32(1), scales, np.uint8(inputs.zero_point), np.int8(0), bias
        return self.add("MatMulIntegerToFloat", *arguments, domain=MICROSOFT_DOMAIN)

    def add_head(self, states: str, head: Linear) -> str:
        """The scores of a position inside a piece are the whole piece's plus its correction."""
        is_partial = (torch.arange(INTRA_PIECE_POSITION_COUNT, device=head.bias.device) != WHOLE)[:, None, None]
        tag_count = head.out_features // INTRA_PIECE_POSITION_COUNT
        weight, bias = (tensor.view(INTRA_PIECE_POSITION_COUNT, tag_count, -1) for tensor in (head.weight, head.bias))
        weight, bias = (tensor[WHOLE] + tensor * is_partial for tensor in (weight, bias))
        scores = self.add("Gemm", states, weight.flatten(0, 1), bias.flatten(), transB=1)
        scores = self.add("Reshape", scores, [0, INTRA_PIECE_POSITION_COUNT, -1])
        return self.add("GatherND", scores, self.add("Unsqueeze", "places", [1]), batch_dims=1)
