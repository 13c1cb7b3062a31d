"""The files of a saved component, and errors in them."""

from collections.abc import Iterator
from contextlib import contextmanager

LITE_FILES = ("tokenizer.json", "embeddings.safetensors", "int8.onnx", "probe.onnx")
TOKENIZER_FILE, EMBEDDINGS_FILE, GRAPH_FILE, PROBE_FILE = LITE_FILES
TORCH_FILES = ("encoder.json", "encoder.safetensors", "head.safetensors", "gates.safetensors")
ENCODER_CONFIG_FILE, ENCODER_FILE, HEAD_FILE, GATES_FILE = TORCH_FILES


class CorruptFileError(OSError):
    pass


@contextmanager
def name_file_on_error(file_name: str) -> Iterator[None]:
    """safetensors, tokenizers and ONNX Runtime parse bytes, so their errors name no file."""
    try:
        yield
    except ImportError, MemoryError:
        raise
    except Exception as error:
        message = f"Could not load the pipeline's file ner/{file_name}: {error}. Reinstall or retrain the pipeline."
        raise CorruptFileError(message) from error
