"""Running an int8 graph on ONNX Runtime."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import Any
from weakref import WeakSet

import numpy as np

from .collation import Rows, collate_rows, compute_token_order, plan_batches
from .files import GRAPH_FILE, PROBE_FILE, name_file_on_error
from .viterbi import Floats
from .windows import Window

# Below 320 pieces, weight reads limit throughput; above it, activation reads do. Pruning leaves a quarter of a batch.
MAX_BATCH_PIECES, MAX_PRUNED_BATCH_PIECES = 320, 768
MAX_PADDING = 16  # costs as much as another batch
MAX_INTRA_OP_THREADS = 8
BATCH_INPUT_NAMES = ("ids", "owners", "positions", "units", "places")  # the stored names of Batch's fields
THRESHOLD_INPUT_NAME = "pruning_threshold"


class OnnxSessionPool:
    """One session for each intra-op thread count. Few batches share all threads; many run on one thread each.

    `probe` accompanies a format 1 graph, whose 8-bit weights saturate on some processors.
    """

    def __init__(self, graph: bytes, embeddings: dict[str, np.ndarray], probe: bytes | None = None) -> None:
        self.graph, self.embeddings, self.probe = graph, embeddings, probe
        self._has_gates = THRESHOLD_INPUT_NAME.encode() in graph[-4096:]  # inputs are serialized last
        self._sessions: dict[int, Any] = {}
        self._lock = Lock()
        _POOLS.add(self)

    def predict_logits(self, windows: Sequence[Window], *, thread_count: int, pruning_threshold: float) -> Floats:
        max_batch_pieces = MAX_PRUNED_BATCH_PIECES if self._has_gates else MAX_BATCH_PIECES
        batches = plan_batches(windows, max_batch_pieces=max_batch_pieces, is_packed=True, max_padding=MAX_PADDING)
        intra_op_thread_count = min(thread_count, MAX_INTRA_OP_THREADS)
        if len(batches) >= 2 * intra_op_thread_count:
            intra_op_thread_count = 1
        session, constants = self._get_session(intra_op_thread_count), self.embeddings
        if self._has_gates:
            constants = constants | {THRESHOLD_INPUT_NAME: np.array([pruning_threshold], np.float32)}

        def run_batch(rows: Rows) -> Floats:
            inputs = dict(zip(BATCH_INPUT_NAMES, collate_rows(windows, rows), strict=True))
            return session.run(None, inputs | constants)[0]

        if intra_op_thread_count > 1 or thread_count == 1:
            logits = list(map(run_batch, batches))
        else:
            with ThreadPoolExecutor(thread_count) as executor:
                logits = list(executor.map(run_batch, batches))
        return np.concatenate(logits)[compute_token_order(windows, batches)]

    def _get_session(self, thread_count: int) -> Any:
        with self._lock:
            if thread_count not in self._sessions:
                with name_file_on_error(PROBE_FILE):
                    is_unsigned = self.probe is not None and detect_int8_saturation(self.probe)
                with name_file_on_error(GRAPH_FILE):
                    self._sessions[thread_count] = _create_session(self.graph, thread_count, is_unsigned=is_unsigned)
            return self._sessions[thread_count]

    def close_multithreaded_sessions(self) -> None:
        with self._lock:
            self._sessions = {count: session for count, session in self._sessions.items() if count == 1}


def _prepare_for_fork() -> None:
    """On exit, a forked child would join threads that it does not have, and hang."""
    for pool in list(_POOLS):
        pool.close_multithreaded_sessions()


_POOLS: WeakSet[OnnxSessionPool] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_prepare_for_fork)


def detect_int8_saturation(probe: bytes, *, is_unsigned: bool = False) -> bool:
    """Test a matrix multiplication with the largest 8-bit values, which saturates on AVX2 without VNNI."""
    session = _create_session(probe, 1, is_unsigned=is_unsigned)
    shape = session.get_inputs()[0].shape
    return bool((session.run(None, {"bytes": np.full(shape, 255, np.uint8)})[0] != 255 * 127 * shape[1]).any())


def _create_session(graph: bytes, thread_count: int, *, is_unsigned: bool) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # by default it reports each session to Microsoft
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.enable_mem_pattern = False  # it would cache a memory plan for every input shape
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.x64quantprecision", str(int(is_unsigned)))  # exact, but slower
    slow_fusions = ["SkipLayerNormFusion", "BiasGeluFusion"]  # slower than the operators that they replace
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], disabled_optimizers=slow_fusions)
