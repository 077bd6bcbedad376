"""An ONNX graph, written as ordinary function calls."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from gda._base.dispatch import VERSION
from gda._base.typing import Array

# Old enough for every maintained runtime. IR version 8 is the one that came with it.
_OPSET, _IR_VERSION = 17, 8
# A protocol buffer holds 2 GiB; the rest is room for the nodes.
_MOST_BYTES = 2_000_000_000


def _element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. It has an array's arithmetic, so code for arrays can add the nodes."""

    graph: "Graph"
    name: str

    def __add__(self, other: "Operand") -> "Value":
        return self.graph("Add", self, other)

    def __sub__(self, other: "Operand") -> "Value":
        return self.graph("Sub", self, other)

    def __mul__(self, other: "Operand") -> "Value":
        return self.graph("Mul", self, other)

    def __matmul__(self, other: "Operand") -> "Value":
        return self.graph("MatMul", self, other)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if function is not np.concatenate:
            return NotImplemented
        return self.graph("Concat", *arguments[0], **options)


Operand: TypeAlias = Value | Array | float


class Graph:
    """The first axis of every input and output is the rows."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, Array] = {}
        self._names: dict[object, str] = {}
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def __call__(
        self, operator: str, *operands: Operand, name: str = "", **attributes: Any
    ) -> Value:
        """Add a node, and give its result."""
        name = name or f"{operator}_{len(self._nodes)}"
        inputs = [
            (item if isinstance(item, Value) else self.constant(item)).name for item in operands
        ]
        self._nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return Value(self, name)

    def constant(self, value: Array | float) -> Value:
        """Views of the same memory are stored once."""
        array = np.asarray(value)
        key = array.ctypes.data, array.shape, array.strides, array.dtype
        name = self._names.setdefault(key, f"constant_{len(self._constants)}")
        self._constants.setdefault(name, array)
        return Value(self, name)

    def cast(self, value: Value, dtype: DTypeLike) -> Value:
        return self("Cast", value, to=_element_type(dtype))

    def input(self, name: str, dtype: DTypeLike, *row_shape: int) -> Value:
        self._inputs.append(_declaration(name, dtype, row_shape))
        return Value(self, name)

    def output(self, name: str, value: Value, dtype: DTypeLike, *row_shape: int) -> None:
        self("Identity", value, name=name)
        self._outputs.append(_declaration(name, dtype, row_shape))

    def to_model(self, name: str, metadata: dict[str, str]) -> onnx.ModelProto:
        size = sum(constant.nbytes for constant in self._constants.values())
        if size > _MOST_BYTES:
            raise ValueError(
                f"this model needs {size / 1e9:,.1f} GB as a graph, and an ONNX file holds 2 GB: "
                "use fewer features, LDA or NaiveBayes, or deploy a .gda file"
            )
        model = helper.make_model(
            helper.make_graph(self._nodes, name, self._inputs, self._outputs),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="gda",
            producer_version=VERSION,
        )
        for constant_name, constant in self._constants.items():
            model.graph.initializer.append(numpy_helper.from_array(constant, constant_name))
        helper.set_model_props(model, metadata)
        return model


def _declaration(name: str, dtype: DTypeLike, row_shape: tuple[int, ...]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, _element_type(dtype), ["n", *row_shape])
