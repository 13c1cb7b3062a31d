"""Word embeddings in int8. Training reads the quantized table too, so exporting it loses nothing."""

import numpy as np
import torch
from torch import Tensor

STORED_DTYPE = torch.bfloat16


@torch.no_grad()
def quantize_embeddings(table: torch.nn.Embedding) -> dict[str, np.ndarray]:
    """Return "codes": (vocabulary, width) in int8, and "scales": (vocabulary, 1)."""
    quantized_rows, scales = [], []
    for piece_ids in torch.arange(len(table.weight), device=table.weight.device).split(4096):
        rows = table(piece_ids).float()
        scale = (rows.abs().amax(1, keepdim=True) / 127).clamp(min=1e-12).to(STORED_DTYPE).float()
        quantized_rows.append((rows / scale).round_().clamp_(-127, 127).to(torch.int8))
        scales.append(scale)
    return {"codes": torch.cat(quantized_rows).cpu().numpy(), "scales": torch.cat(scales).cpu().numpy()}


class QuantizedEmbedding(torch.nn.Module):
    def __init__(self, embeddings: dict[str, np.ndarray]) -> None:
        super().__init__()
        self.quantized_weights = torch.nn.Buffer(torch.from_numpy(embeddings["codes"]), persistent=False)
        self.scales = torch.nn.Buffer(torch.from_numpy(embeddings["scales"]), persistent=False)

    def forward(self, input_ids: Tensor) -> Tensor:
        return self.quantized_weights[input_ids] * self.scales[input_ids]
