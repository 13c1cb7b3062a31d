"""The backend without torch: int8 inference on a CPU. The torch backend extends it."""

import os
from collections.abc import Callable, Collection, Sequence
from multiprocessing import parent_process
from typing import Any, Self

import numpy as np
import safetensors.numpy
import srsly
from thinc.api import Shim
from tokenizers import Tokenizer

from .files import EMBEDDINGS_FILE, GRAPH_FILE, PROBE_FILE, TOKENIZER_FILE, name_file_on_error
from .onnx_sessions import OnnxSessionPool
from .threads import count_available_threads
from .viterbi import Floats
from .windows import Window

_IMPORTING_PROCESS_ID = os.getpid()


class OnnxBackend(Shim):
    tokenizer: Tokenizer
    embeddings: dict[str, np.ndarray]  # "codes": (vocabulary, width) in int8, and "scales": (vocabulary, 1)
    sessions: OnnxSessionPool | None = None
    pruning_threshold = 0.0

    def __init__(self) -> None:
        Shim.__init__(self, None)
        self._constructor_arguments: tuple[Any, ...] = ()
        self._loading_process_id = os.getpid()

    @property
    def is_in_worker(self) -> bool:
        """A thread pool hangs in a forked process, and the workers of n_process already occupy the cores."""
        parent = parent_process()  # the process that requested this one, even through a fork server
        return os.getpid() != _IMPORTING_PROCESS_ID or (parent is not None and parent.pid == self._loading_process_id)

    @property
    def thread_count(self) -> int:
        return 1 if self.is_in_worker else count_available_threads()

    def predict_logits(self, windows: Sequence[Window]) -> Floats:
        assert self.sessions
        return self.sessions.predict_logits(
            windows, thread_count=self.thread_count, pruning_threshold=self.pruning_threshold
        )

    def set_tokenizer(self, tokenizer: Tokenizer) -> None:
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True  # "[SEP]" in the input is plain text
        self.tokenizer = tokenizer

    def to_files(self) -> dict[str, bytes]:
        if not hasattr(self, "tokenizer"):
            return {}
        files = {
            TOKENIZER_FILE: self.tokenizer.to_str().encode(),
            EMBEDDINGS_FILE: safetensors.numpy.save(self.embeddings),
            GRAPH_FILE: self.sessions and self.sessions.graph,
            PROBE_FILE: self.sessions and self.sessions.probe,
        }
        return {name: content for name, content in files.items() if content}

    def from_files(self, names: Collection[str], read: Callable[[str], bytes]) -> Self:
        if names:
            with name_file_on_error(EMBEDDINGS_FILE):
                self.embeddings = safetensors.numpy.load(read(EMBEDDINGS_FILE))
            with name_file_on_error(TOKENIZER_FILE):
                self.set_tokenizer(Tokenizer.from_buffer(read(TOKENIZER_FILE)))
            probe = read(PROBE_FILE) if PROBE_FILE in names else None
            self.sessions = OnnxSessionPool(read(GRAPH_FILE), self.embeddings, probe) if GRAPH_FILE in names else None
        return self

    def to_bytes(self) -> bytes:
        return srsly.msgpack_dumps(self.to_files())

    def from_bytes(self, bytes_data: bytes) -> Self:
        files: Any = srsly.msgpack_loads(bytes_data)
        return self.from_files(files, files.__getitem__)

    def __reduce__(self) -> tuple[Any, ...]:
        # As bytes, since torch passes tensors to a spawned worker through shared memory, which is often small.
        state = self.to_files(), self._loading_process_id, self.pruning_threshold
        return type(self), self._constructor_arguments, state

    def __setstate__(self, state: tuple[dict[str, bytes], int, float]) -> None:
        files, self._loading_process_id, self.pruning_threshold = state
        self.from_files(files, files.__getitem__)
