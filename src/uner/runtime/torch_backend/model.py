"""A Hugging Face encoder under a linear token classifier, and its serialization."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedModel

from ..alignment import IGNORE_INDEX
from ..collation import PADDING, Batch
from ..files import ENCODER_CONFIG_FILE, ENCODER_FILE, GATES_FILE, HEAD_FILE, name_file_on_error
from ..windows import INTRA_PIECE_POSITION_COUNT, WHOLE
from .architectures import BERT_FAMILIES, EncoderModules, find_encoder_modules, restore_encoder
from .embeddings import STORED_DTYPE, QuantizedEmbedding
from .layers import apply_dropout, build_attention_bias, run_layer, select_pieces
from .losses import compute_gate_loss
from .pruning import RANDOM_KEEP_PROBABILITY, GateLayout, Gates, mask_pruned_logits


class ClassifierOutput(NamedTuple):
    logits: Tensor  # (tokens, tags) in fp32
    gate_loss: Tensor | float  # summed over the pieces, and averaged over the gates


class _EncoderOutput(NamedTuple):
    states: Tensor  # (rows * pieces, width)
    is_active: Tensor | None = None  # (rows * pieces,): False for a pruned piece
    gate_loss: Tensor | float = 0.0


class TokenClassifier(torch.nn.Module):
    """The attribute names `encoder`, `head` and `gates` are prefixes of the keys in a checkpoint."""

    def __init__(self, encoder: PreTrainedModel, embeddings: dict[str, np.ndarray], *, tag_count: int) -> None:
        super().__init__()
        table = encoder.get_input_embeddings()
        (self.embeddings_path,) = (name for name, module in encoder.named_modules() if module is table)
        encoder.set_submodule(self.embeddings_path, QuantizedEmbedding(embeddings))
        if hasattr(encoder, "pooler"):
            encoder.pooler = None  # type: ignore[assignment]
        self.encoder = encoder
        self.encoder_modules = find_encoder_modules(encoder)
        self.head = torch.nn.Linear(encoder.config.hidden_size, INTRA_PIECE_POSITION_COUNT * tag_count)
        self.gates: Gates | None = None
        for parameter in self.head.parameters():
            torch.nn.init.zeros_(parameter)
        self.eval()

    @property
    def accepts_packed_rows(self) -> bool:
        return self.encoder_modules is not None

    @property
    def max_window(self) -> int | None:
        """The number of positions that the encoder has embeddings for."""
        position_count = getattr(self.encoder.config, "max_position_embeddings", None)
        return position_count and position_count - getattr(self.encoder_modules, "first_position", 0)

    def set_gates(self, layout: GateLayout | None) -> None:
        """Create untrained gates, or remove the gates if `layout` is None."""
        config = self.encoder.config
        if layout and not self.encoder_modules:
            raise ValueError(
                f"Token pruning supports the encoder families {', '.join(BERT_FAMILIES)}, got {config.model_type}. "
                "Set components.ner.model.halt_after=null."
            )
        gates = layout and Gates(layout, depth=config.num_hidden_layers, width=config.hidden_size)
        self.gates = gates or None  # also if the encoder is too shallow for any

    def resize_classifier(self, old_tag_ids: list[int | None]) -> None:
        """Give the head one tag for each item: a copy of that old tag, or a zero-initialized one for None."""
        for name, parameter in list(self.head.named_parameters()):
            old = parameter.detach().unflatten(0, (INTRA_PIECE_POSITION_COUNT, -1))
            tags = [torch.zeros_like(old[:, 0]) if tag_id is None else old[:, tag_id] for tag_id in old_tag_ids]
            setattr(self.head, name, torch.nn.Parameter(torch.stack(tags, dim=1).flatten(0, 1)))
        self.head.out_features = INTRA_PIECE_POSITION_COUNT * len(old_tag_ids)

    def move_to_device(self, device: torch.device, dtype: torch.dtype) -> Self:
        """The head and the gates stay in fp32."""
        self.encoder.to(device, dtype)  # type: ignore[call-arg, arg-type]
        return self.to(device)

    def forward(
        self,
        batch: Batch[Tensor],
        *,
        pruning_threshold: float = 0.0,
        dropout: float = 0.0,
        piece_labels: Tensor | None = None,
        layer_function: Callable[..., Tensor] = run_layer,
    ) -> ClassifierOutput:
        """Score each token of `batch`. A row may contain several windows only if `accepts_packed_rows`.

        piece_labels: (rows * pieces,) from `label_pieces`, for training the gates. Entity pieces are never pruned then.
        layer_function: `run_layer`, or a compiled version of it.
        """
        if self.encoder_modules:
            output = self._encode(self.encoder_modules, batch, pruning_threshold, dropout, piece_labels, layer_function)
        else:
            output = _EncoderOutput(self._encode_with_transformers(batch, dropout))
        scores = self.head(apply_dropout(output.states, dropout).float()).unflatten(1, (INTRA_PIECE_POSITION_COUNT, -1))
        # Positions inside a piece are rare, so they learn only a correction to the whole piece's scores.
        is_partial = torch.arange(INTRA_PIECE_POSITION_COUNT, device=scores.device) != WHOLE
        scores = (scores[:, WHOLE, None] + scores * is_partial[:, None]).flatten(0, 1)
        score_indices = batch.token_piece_indices * INTRA_PIECE_POSITION_COUNT + batch.intra_piece_positions
        logits = scores.index_select(0, score_indices)
        if output.is_active is not None:
            logits = mask_pruned_logits(logits, output.is_active[batch.token_piece_indices])
        return ClassifierOutput(logits, output.gate_loss)

    def _encode(
        self,
        modules: EncoderModules,
        batch: Batch[Tensor],
        pruning_threshold: float,
        dropout: float,
        piece_labels: Tensor | None,
        layer_function: Callable[..., Tensor],
    ) -> _EncoderOutput:
        """On a CPU, pruned pieces are compacted away. On a GPU they are masked, since compaction would synchronize."""
        words = modules.embeddings.word_embeddings(batch.input_ids)
        positions = functional.embedding(batch.position_ids, modules.compute_position_table())
        states = apply_dropout(modules.embeddings.LayerNorm((words + positions).to(words.dtype)), dropout).flatten(0, 1)
        bias = build_attention_bias(batch.sequence_ids, None, states.dtype)
        options: dict[str, Any] = {"head_count": modules.head_count, "dropout": dropout}
        gates = self.gates if pruning_threshold else None
        for layer in modules.layers[: gates.layout.halt_after if gates else None]:
            states = layer_function(layer, states, bias, **options)
        if not gates:
            return _EncoderOutput(states)

        is_active, is_forced = batch.sequence_ids.flatten() != PADDING, batch.position_ids.flatten() == 0
        if piece_labels is not None:
            is_forced |= (piece_labels == 1) | (torch.rand(len(states), device=states.device) < RANDOM_KEEP_PROBABILITY)
        indices, gate_loss = None, states.new_zeros((), dtype=torch.float32)
        for index, layer in list(enumerate(modules.layers))[gates.layout.halt_after :]:
            if str(index) in gates:
                gate_logits = gates[str(index)](select_pieces(states, indices).float()).squeeze(1)
                if piece_labels is not None:
                    labels = select_pieces(piece_labels.where(is_active, IGNORE_INDEX), indices)
                    gate_loss = gate_loss + compute_gate_loss(gate_logits, labels) / len(gates)
                is_open = gate_logits.sigmoid() >= pruning_threshold
                is_open = is_open if indices is None else is_active.index_copy(0, indices, is_open)
                is_active = is_active & (is_open | is_forced)
                indices = is_active.nonzero().squeeze(1) if states.is_cpu else None
            if is_dropping := index >= gates.layout.drop_after:
                bias = build_attention_bias(batch.sequence_ids, is_active, states.dtype)
            if indices is None:
                states = layer_function(layer, states, bias, **options).where(is_active[:, None], states)
            else:
                key_indices = indices if is_dropping else None
                states = layer_function(layer, states, bias, query_indices=indices, key_indices=key_indices, **options)
        return _EncoderOutput(states, is_active, gate_loss)

    def _encode_with_transformers(self, batch: Batch[Tensor], dropout: float) -> Tensor:
        mask = batch.sequence_ids != PADDING
        input_ids = batch.input_ids.where(mask, self.encoder.config.pad_token_id or 0)
        if dropout:
            for module in self.encoder.modules():
                if isinstance(module, torch.nn.Dropout):
                    module.p = dropout
            self.encoder.train()
        try:
            output = self.encoder(input_ids=input_ids, attention_mask=mask, return_dict=True)
        finally:
            if dropout:
                self.encoder.eval()
        return output.last_hidden_state.flatten(0, 1)

    def to_files(self) -> dict[str, bytes]:
        config = {name: value for name, value in self.encoder.config.to_dict().items() if name != "_name_or_path"}
        description = {"words": self.embeddings_path, "config": config, "gates": self.gates and self.gates.layout}
        weights = {name: w.to("cpu", STORED_DTYPE).contiguous() for name, w in self.encoder.state_dict().items()}
        return {
            ENCODER_CONFIG_FILE: json.dumps(description, indent=1).encode(),
            ENCODER_FILE: safetensors.torch.save(weights),
            HEAD_FILE: safetensors.torch.save(self.head.state_dict()),
            **({GATES_FILE: safetensors.torch.save(self.gates.state_dict())} if self.gates else {}),
        }

    @classmethod
    def from_files(cls, files: dict[str, bytes], embeddings: dict[str, np.ndarray]) -> Self:
        def load_tensors(name: str) -> dict[str, Tensor]:
            with name_file_on_error(name):
                return safetensors.torch.load(files[name])

        with name_file_on_error(ENCODER_CONFIG_FILE):
            description = json.loads(files[ENCODER_CONFIG_FILE])
        weights, head = load_tensors(ENCODER_FILE), load_tensors(HEAD_FILE)
        # An uninitialized placeholder, so that transformers does not fill a random table.
        weights[f"{description['words']}.weight"] = torch.empty(embeddings["codes"].shape, dtype=STORED_DTYPE)
        encoder = restore_encoder(description["config"], weights, dtype=STORED_DTYPE)
        model = cls(encoder, embeddings, tag_count=len(head["bias"]) // INTRA_PIECE_POSITION_COUNT)
        model.head.load_state_dict(head)
        model.set_gates(description.get("gates") and GateLayout(*description["gates"]))
        if model.gates:
            model.gates.load_state_dict(load_tensors(GATES_FILE))
        return model
