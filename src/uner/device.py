"""Selecting the compute device, and describing the hardware behind a result."""

import ctypes
import logging
import os
import platform
import shutil
from functools import cache
from typing import TypedDict

import torch

from uner.runtime.component import TransformerEntityRecognizer
from uner.runtime.torch_backend.hardware import DTYPES

logger = logging.getLogger(__name__)


class Hardware(TypedDict):
    device: str
    name: str
    threads: int
    precision: str


@cache
def select_device() -> torch.device:
    """Return the current CUDA GPU if torch can compute on it, and otherwise the CPU."""
    if torch.cuda.is_available():
        try:
            torch.ones(1, device="cuda").add(1).item()
        except RuntimeError as error:
            cause = str(error).partition("\n")[0]
            logger.warning(f"torch {torch.__version__} cannot compute on this GPU ({cause}). Using the CPU.")
        else:
            return torch.device("cuda", torch.cuda.current_device())
    elif shutil.which("nvidia-smi") and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
        cause = "finds no GPU that its CUDA version can use" if torch.version.cuda else "was built without CUDA"
        logger.warning(f"There is an NVIDIA driver, but torch {torch.__version__} {cause}. Using the CPU.")
    return torch.device("cpu")


def configure_malloc() -> None:
    """Stop glibc from returning each large tensor to the kernel, only to fault it in again on the next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 2**31 - 1)


def describe_hardware(recognizer: TransformerEntityRecognizer) -> Hardware:
    backend = recognizer.torch_backend
    is_gpu = backend.device.type == "cuda"
    return Hardware(
        device=backend.device.type,
        name=torch.cuda.get_device_name(backend.device) if is_gpu else torch.cpu.get_capabilities()["cpu_name"],
        threads=backend.thread_count,
        precision="int8" if backend.uses_int8 else next(name for name in DTYPES if DTYPES[name] == backend.dtype),
    )
