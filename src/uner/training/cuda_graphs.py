"""Replaying a function as a CUDA graph, which removes the launch overhead of its kernels."""

import gc
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

MAX_GRAPH_COUNT = 16
Shapes = tuple[torch.Size, ...]


class GraphedFunction:
    """Wraps a function that has only side effects on tensors, and never synchronizes with the host.

    For each set of input shapes, the first call runs eagerly as a warm-up, and the second captures a graph.
    """

    def __init__(self, function: Callable[[Sequence[Tensor]], None]) -> None:
        gc.collect()  # frees an earlier run's graphs and memory, which must not happen during a capture
        self.function = function
        self._stream, self._memory_pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self._warm_shapes: set[Shapes] = set()
        self._graphs: dict[Shapes, tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}

    def __call__(self, inputs: Sequence[Tensor]) -> None:
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes in self._warm_shapes and shapes not in self._graphs and len(self._graphs) < MAX_GRAPH_COUNT:
            graph, static_inputs = self._graphs[shapes] = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in inputs]
            with torch.cuda.graph(graph, self._memory_pool, self._stream, capture_error_mode="thread_local"):
                self.function(static_inputs)
        if shapes in self._graphs:
            graph, static_inputs = self._graphs[shapes]
            torch._foreach_copy_(static_inputs, list(inputs))
            graph.replay()
            return
        self._warm_shapes.add(shapes)
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self.function(inputs)
        torch.cuda.current_stream().wait_stream(self._stream)
