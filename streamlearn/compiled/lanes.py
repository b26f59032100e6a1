"""Four experts at a time, in compiled code.

`wide(vector)` is the same memory as a vector of lanes, on which arithmetic, comparisons, `min`, `max` and
`abs` work on four floats at once. Left to the compiler, a loop over ten experts is mostly checks and
leftovers, and its sums depend on the processor. Arrays are padded to whole lanes with experts who never wake.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.imputils import lower_cast
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

LANES = 4
_INDEX = ir.IntType(32)


def padded(experts: int) -> int:
    return -(-experts // LANES) * LANES


def aligned_zeros(*shape: int) -> NDArray[np.float64]:
    """Lanes that straddle two cache lines are much slower to write and read back."""
    if not (size := math.prod(shape)):
        return np.zeros(shape)
    memory = np.zeros(size + LANES)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) // 8 % LANES
    return memory[start : start + size].reshape(shape)


class _Lanes(types.Type):  # type: ignore[misc]
    def unify(self, _: Any, other: Any) -> Any:
        """A variable that starts as a float and then takes lanes holds that float in every lane."""
        return self if self == _FLOATS and isinstance(other, types.Number) else None


_FLOATS, _MASK = _Lanes("lanes"), _Lanes("mask")


class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Any) -> None:
        element = ir.DoubleType() if lanes == _FLOATS else ir.IntType(1)
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def _shuffle(builder: Any, value: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(_INDEX, len(places)), places))


def _broadcast(context: Any, builder: Any, number: Any, lanes: Any, value: Any) -> Any:
    value = context.cast(builder, value, number, types.float64)
    return _shuffle(
        builder, builder.insert_element(context.get_value_type(lanes)(None), value, _INDEX(0)), [0] * LANES
    )


register_model(_Lanes)(_Model)
lower_cast(types.Number, _Lanes)(_broadcast)


def _define(function: Any, result: Any, emit: Callable[..., Any], *forms: tuple[Any, ...]) -> None:
    """Give `function` a meaning on lanes. Numbers among its arguments are put in every lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(values, signature.args, strict=True)
        return emit(
            builder,
            *(v if isinstance(t, _Lanes) else _broadcast(context, builder, t, _FLOATS, v) for v, t in given),
        )

    def typer(a: Any, b: Any = None, c: Any = None) -> Any:
        given = tuple(
            types.Number if isinstance(t, types.Number) else type(t) for t in (a, b, c) if t is not None
        )
        return result if given in forms else None

    type_callable(function)(lambda _: typer)
    for form in forms:
        lower_builtin(function, *form)(lower)


def _comparing(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _choosing(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, b, a), b, a)


def _folding(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        while (half := value.type.count // 2) > 0:
            halves = (_shuffle(builder, value, list(range(start, start + half))) for start in (0, half))
            value = combine(builder, *halves)
        return builder.extract_element(value, _INDEX(0))

    return emit


def where(condition: Any, then: Any, otherwise: Any) -> Any:
    """`then if condition else otherwise`, lane by lane or for single floats; in Python, also for arrays."""
    if isinstance(condition, np.ndarray):
        return np.where(condition, then, otherwise)
    return then if condition else otherwise


def add_up(lanes: Any) -> float:
    """The sum across the lanes. Like `highest` and `lowest`, it leaves a single float as it is."""
    raise NotImplementedError


def highest(lanes: Any) -> float:
    raise NotImplementedError


def lowest(lanes: Any) -> float:
    raise NotImplementedError


_PAIRS = (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)
for _name, _emit in {
    "add": ir.IRBuilder.fadd,
    "sub": ir.IRBuilder.fsub,
    "mul": ir.IRBuilder.fmul,
    "truediv": ir.IRBuilder.fdiv,
}.items():
    _define(getattr(operator, _name), _FLOATS, _emit, *_PAIRS)
    _define(getattr(operator, f"i{_name}"), _FLOATS, _emit, *_PAIRS)
for _name, _sign in {"eq": "==", "lt": "<", "le": "<=", "gt": ">"}.items():
    _define(getattr(operator, _name), _MASK, _comparing(_sign), *_PAIRS)
_define(operator.and_, _MASK, ir.IRBuilder.and_, _PAIRS[0])
_define(operator.or_, _MASK, ir.IRBuilder.or_, _PAIRS[0])
_define(max, _FLOATS, _choosing(">"), *_PAIRS)
_define(min, _FLOATS, _choosing("<"), *_PAIRS)
_define(abs, _FLOATS, lambda builder, a: _choosing(">")(builder, a, builder.fneg(a)), (_Lanes,))
_define(where, _FLOATS, ir.IRBuilder.select, *((_Lanes, *pair) for pair in (*_PAIRS, (types.Number,) * 2)))
for _fold, _emit in {add_up: ir.IRBuilder.fadd, highest: _choosing(">"), lowest: _choosing("<")}.items():
    _define(_fold, types.float64, _folding(_emit), (_Lanes,))
    type_callable(_fold)(lambda _: lambda single: single if single == types.float64 else None)
    lower_builtin(_fold, types.float64)(lambda _, __, ___, values: values[0])
type_callable(where)(lambda _: lambda condition, a, b: types.float64 if condition == types.boolean else None)
lower_builtin(where, types.boolean, types.float64, types.float64)(
    lambda _, builder, __, values: builder.select(*values)
)


def _wide(_: Any, vector: Any) -> Any:
    if vector.ndim != 1 or vector.layout != "C" or vector.dtype != types.float64:
        return None
    lanes = types.Array(_FLOATS, 1, "C", aligned=False)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        old, new = (
            context.make_array(vector)(context, builder, values[0]),
            context.make_array(lanes)(context, builder),
        )
        size, count = (
            context.get_constant(types.intp, 8 * LANES),
            builder.udiv(old.nitems, old.nitems.type(LANES)),
        )
        data = builder.bitcast(old.data, new.data.type)
        context.populate_array(new, data=data, shape=[count], strides=[size], itemsize=size, meminfo=None)
        return new._getvalue()

    return lanes(vector), emit


wide: Callable[[Any], Any] = intrinsic(_wide)
