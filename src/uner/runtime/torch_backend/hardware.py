"""Device-specific choices: the compute dtype, the attention kernels, and host-to-device copies."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import RLock

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..viterbi import Floats, Ints

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}
_ATTENTION_LOCK = RLock()


def select_compute_dtype(device: torch.device) -> torch.dtype:
    """Return a 16-bit type only where torch has native kernels for it. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        major_version, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if major_version >= 8 else torch.float16 if major_version == 7 else torch.float32
    features = torch.cpu.get_capabilities()
    has_instructions = device.type == "cpu" and any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    # Without oneDNN, as on macOS, torch does not use those instructions.
    has_kernels = has_instructions and torch.backends.mkldnn.is_available() and _is_onednn_bf16_supported()
    return torch.bfloat16 if has_kernels else torch.float32


def _is_onednn_bf16_supported() -> bool:
    return torch.ops.mkldnn._is_mkldnn_bf16_supported()


@contextmanager
def disable_cudnn_attention() -> Iterator[None]:
    """cuDNN compiles a plan for each new input shape. The setting is process-wide, hence the lock."""
    with _ATTENTION_LOCK, sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        yield


def copy_to_device(arrays: Sequence[Ints | Floats], device: torch.device) -> list[Tensor]:
    """On a GPU, make one asynchronous transfer from pinned memory. The arrays must have one dtype."""
    if device.type != "cuda":
        return [torch.from_numpy(array).to(device) for array in arrays]
    sizes = [array.size for array in arrays]
    buffer = torch.empty(sum(sizes), dtype=torch.from_numpy(arrays[0]).dtype, pin_memory=True)
    np.concatenate([array.ravel() for array in arrays], out=buffer.numpy())
    parts = buffer.to(device, non_blocking=True).split(sizes)
    return [part.view(array.shape) for part, array in zip(parts, arrays, strict=True)]
