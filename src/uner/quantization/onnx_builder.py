"""A minimal builder of ONNX graphs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

MICROSOFT_DOMAIN = "com.microsoft"


class GraphBuilder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return its output's name. An input is a name, or a value that becomes a constant."""
        return self.add_node(operator, 1, *inputs, **attributes)[0]

    def add_node(self, operator: str, output_count: int, *inputs: Any, **attributes: Any) -> list[str]:
        names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        outputs = [f"{operator}{len(self.nodes)}.{index}" for index in range(output_count)]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def _add_constant(self, value: Any) -> str:
        array = np.asarray(value.detach().cpu() if isinstance(value, Tensor) else value)
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def serialize(self, input_types: Mapping[str, tuple[int, Any]], output: str) -> bytes:
        inputs = [helper.make_tensor_value_info(name, *description) for name, description in input_types.items()]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["tokens", "tags"])]
        graph = helper.make_graph(self.nodes, "ner", inputs, outputs, self.constants)
        operator_sets = [helper.make_opsetid("", 23), helper.make_opsetid(MICROSOFT_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=operator_sets, ir_version=11).SerializeToString()
