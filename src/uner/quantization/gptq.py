"""Quantizing a weight matrix with GPTQ (Frantar et al. 2023)."""

import torch
from torch import Tensor

from uner.quantization.observers import QuantizationParameters

# AVX2 adds two products of a byte and a weight in 16 bits. With 7-bit weights, that sum cannot saturate.
MAX_WEIGHT = 64
BLOCK_SIZE = 64
DAMPING = 0.01


def quantize_weights(weight: Tensor, bias: Tensor, inputs: QuantizationParameters) -> tuple[Tensor, Tensor, Tensor]:
    """Return int8 weights (inputs, outputs), scales (outputs,) and a bias (outputs,) for quantized `inputs`."""
    scaled = (weight * inputs.scale).T
    scales = (scaled.abs().amax(0) / MAX_WEIGHT).clamp(min=1e-20)
    quantized = _quantize_gptq(scaled / scales, inputs.covariance.double() / inputs.scale.outer(inputs.scale))
    # The bias absorbs the offset, and the rounding error at the mean input.
    bias = bias + weight @ inputs.mean - ((inputs.mean - inputs.offset) / inputs.scale) @ quantized * scales
    return quantized.to(torch.int8), scales, bias


def _quantize_gptq(exact: Tensor, covariance: Tensor) -> Tensor:
    """Round the weights of one input channel at a time, and move the error onto the channels correlated with it."""
    order = covariance.diagonal().argsort(descending=True)
    covariance, rows = covariance[order][:, order], exact[order].contiguous()
    covariance.diagonal().add_(DAMPING * covariance.diagonal().mean() + 1e-3)
    factor = torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(covariance)), upper=True)
    feedback = (factor / factor.diagonal()[:, None]).float().T.contiguous()
    for start in range(0, len(rows), BLOCK_SIZE):
        block = slice(start, start + BLOCK_SIZE)
        errors = torch.zeros_like(rows[block])
        for row, error, coefficients in zip(rows[block], errors, feedback[block, block], strict=True):
            target = torch.addmv(row, errors.T, coefficients, alpha=-1)
            torch.round(target, out=row).clamp_(-MAX_WEIGHT, MAX_WEIGHT)
            torch.sub(target, row, out=error)
        rows[block.stop :] -= feedback[block.stop :, block] @ errors
    return rows[order.argsort()]
