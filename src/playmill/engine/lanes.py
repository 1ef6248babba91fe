"""Numbers side by side: one expression works on a vector register, or on a single number, to the same bits.

Each function here is its plain NumPy form, and is given its compiled form at the end of the file. Lanes
refuse to mix with a wider number, so a bare literal cannot quietly turn float32 into float64.
"""

import operator
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from llvmlite.binding import get_host_cpu_features
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from playmill.engine.primitives import for_gpu

Number = Any
"""A float, or lanes of floats."""

LANES = 16 if get_host_cpu_features().get("avx512f") else 8
"""How many float32 numbers this processor is best given at once. No result depends on it."""
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def load(field: np.ndarray, row: int = 0) -> Number:
    """A row of a record's field, whose last axis is the lanes. One lane gives a plain number."""
    return load_like(field.flat[: field.shape[-1]], field, row)


def load_like(like: Number, array: np.ndarray, row: int) -> Number:
    """A row of a contiguous array, whose rows are as wide as `like`."""
    return span(array, row * np.size(like), np.size(like)).squeeze()[()]


def span(array: np.ndarray, start: int, count: int) -> Number:
    """`count` elements as lanes. It must be a constant."""
    return array.flat[start : start + count]


def store(array: np.ndarray, value: Number, row: int = 0) -> None:
    array.flat[row * np.size(value) : (row + 1) * np.size(value)] = value


def gather(array: np.ndarray, index: Number) -> Number:
    """The element at each lane's index, which is a float."""
    return array[np.int32(index)]


def by_lane(value: Number) -> Any:
    """A copy that can be indexed and written, until the function that calls this returns."""
    return np.array(value, ndmin=1)


def filled(like: Number, value: Number) -> Number:
    return np.full_like(like, value)[()]


def where(condition: Any, yes: Number, no: Number) -> Number:
    return np.asarray(np.where(condition, yes, no))[()]


def minimum(first: Number, second: Number) -> Number:
    """`second` if either is NaN, and likewise for `maximum`."""
    return where(first < second, first, second)


def maximum(first: Number, second: Number) -> Number:
    return where(first > second, first, second)


def sqrt(value: Number) -> Number:
    return np.sqrt(value)


def floor(value: Number) -> Number:
    return np.floor(value)


def least(value: Number) -> Any:
    """The smallest of the lanes."""
    return value.min()


def true_lanes(condition: Any) -> int:
    """A bit for each lane in which the condition holds."""
    return sum(1 << int(lane) for lane in np.flatnonzero(condition))


def aligned_zeros(count: int, dtype: Any) -> np.ndarray:
    """An array that starts on a cache line, so that no row of lanes straddles two."""
    size = count * np.dtype(dtype).itemsize
    room = np.zeros(size + 128, np.uint8)
    start = -room.ctypes.data % 64
    return room[start : start + size].view(dtype)


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype} x {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager[lanes.dtype].get_value_type(), lanes.count))


def _count(kind: Any) -> int:
    return kind.count if isinstance(kind, Lanes) else 1


def _of(dtype: Any, count: int) -> Any:
    return Lanes(dtype, count) if count > 1 else dtype


def _common(*kinds: Any) -> Any:
    """The type that all of these fit, or None."""
    vectors, scalars = (
        {k for k in kinds if isinstance(k, Lanes)},
        {k for k in kinds if not isinstance(k, Lanes)},
    )
    if len(vectors) > 1 or not all(isinstance(kind, types.Float) for kind in scalars):
        return None
    if not vectors:
        return max(scalars)
    (vector,) = vectors
    return vector if all(kind <= vector.dtype for kind in scalars) else None


def _convert(context: Any, builder: Any, value: Any, kind: Any, target: Any) -> Any:
    if not isinstance(target, Lanes) or kind == target:
        return context.cast(builder, value, kind, target)
    value, vector = context.cast(builder, value, kind, target.dtype), context.get_value_type(target)
    first = builder.insert_element(vector(None), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, target.count)(None))


def _register(function: Any, result: Callable[..., Any], build: Any, forms: Any = None) -> None:
    """`result` gives a call's type from its arguments' types, or None. `build` emits it in place."""

    @infer_global(function)
    class Typing(AbstractTemplate):
        key, prefer_literal = function, True

        def generic(self, args: Any, keywords: Any) -> Any:
            kind = None if keywords else result(*args)
            return None if kind is None else signature(kind, *args)

    for form in forms or [(types.VarArg(types.Any),)]:
        lower_builtin(function, *form)(build)


def _elementwise(function: Any, emit: Callable[..., Any], operands: int = 0, tests: bool = False) -> None:
    """With `operands`, it is one of Python's operators, which Numba already has for plain numbers."""

    def result(*kinds: Any) -> Any:
        kind = _common(*kinds)
        if operands and not isinstance(kind, Lanes):
            return None
        return Lanes(types.boolean, kind.count) if tests else kind

    def build(context: Any, builder: Any, call: Any, args: Any) -> Any:
        kind = _common(*call.args)
        return emit(
            builder, *(_convert(context, builder, *each, kind) for each in zip(args, call.args, strict=True))
        )

    forms = [form for form in product((Lanes, types.Float), repeat=operands) if Lanes in form]
    _register(function, result, build, forms)


def _llvm(name: str) -> Callable[..., Any]:
    """On a GPU, lane by lane, with libdevice's function: these three are exact there."""

    def emit(builder: Any, value: Any) -> Any:
        kind, is_vector = value.type, isinstance(value.type, ir.VectorType)
        if not for_gpu(builder):
            called = f"llvm.{name}." + (
                f"v{kind.count}{kind.element.intrinsic_name}" if is_vector else kind.intrinsic_name
            )
        elif not is_vector:
            called = f"__nv_{name}" + "f" * (kind == ir.FloatType())
        else:
            for lane in map(_I32, range(kind.count)):
                value = builder.insert_element(
                    value, emit(builder, builder.extract_element(value, lane)), lane
                )
            return value
        return builder.call(
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), called), [value]
        )

    return emit


def _negated(builder: Any, value: Any) -> Any:
    # NVVM has no `fneg`.
    return builder.fsub(value.type([-0.0] * value.type.count), value)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, first, second: builder.fcmp_ordered(sign, first, second)


def _pick(sign: str) -> Callable[..., Any]:
    return lambda builder, first, second: builder.select(
        builder.fcmp_ordered(sign, first, second), first, second
    )


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _form in _name, f"i{_name}":
        _elementwise(getattr(operator, _form), getattr(ir.IRBuilder, _instruction), 2)
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _elementwise(getattr(operator, _name), _comparison(_sign), 2, tests=True)
_elementwise(operator.and_, ir.IRBuilder.and_, 2)
_elementwise(operator.neg, _negated, 1)
_elementwise(abs, _llvm("fabs"), 1)
_elementwise(sqrt, _llvm("sqrt"))
_elementwise(floor, _llvm("floor"))
_elementwise(minimum, _pick("<"))
_elementwise(maximum, _pick(">"))
_elementwise(filled, lambda builder, like, value: value)


def _where(context: Any, builder: Any, call: Any, args: Any) -> Any:
    choices = (_convert(context, builder, args[n], call.args[n], call.return_type) for n in (1, 2))
    return builder.select(args[0], *choices)


def _where_type(condition: Any, yes: Any, no: Any) -> Any:
    kind = _common(yes, no)
    return _of(kind, _count(condition)) if isinstance(kind, types.Float) else kind


def _address(context: Any, builder: Any, array: Any, array_type: Any, start: Any, kind: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), context.get_value_type(kind).as_pointer())


def _row_start(context: Any, builder: Any, call: Any, args: Any, place: int, kind: Any) -> Any:
    row = context.cast(builder, args[place], call.args[place], types.int64) if place < len(args) else _I64(0)
    return builder.mul(row, _I64(_count(kind)))


def _loader(place: int, in_rows: bool) -> Callable[..., Any]:
    """The array is argument `place`, and its index follows."""

    def build(context: Any, builder: Any, call: Any, args: Any) -> Any:
        start = _row_start(context, builder, call, args, place + 1, call.return_type if in_rows else None)
        return builder.load(
            _address(context, builder, args[place], call.args[place], start, call.return_type), align=4
        )

    return build


def _store(context: Any, builder: Any, call: Any, args: Any) -> Any:
    kind = _of(call.args[0].dtype, _count(call.args[1]))
    address = _address(
        context, builder, args[0], call.args[0], _row_start(context, builder, call, args, 2, kind), kind
    )
    builder.store(_convert(context, builder, args[1], call.args[1], kind), address, align=4)
    return context.get_dummy_value()


def _gather(context: Any, builder: Any, call: Any, args: Any) -> Any:
    def element(index: Any) -> Any:
        return builder.load(_address(context, builder, args[0], call.args[0], index, call.args[0].dtype))

    if (count := _count(call.args[1])) == 1:
        return element(builder.fptosi(args[1], _I32))
    indices, gathered = (
        builder.fptosi(args[1], ir.VectorType(_I32, count)),
        context.get_value_type(call.return_type)(None),
    )
    for lane in map(_I32, range(count)):
        gathered = builder.insert_element(gathered, element(builder.extract_element(indices, lane)), lane)
    return gathered


def _by_lane(context: Any, builder: Any, call: Any, args: Any) -> Any:
    room = cgutils.alloca_once(builder, args[0].type)
    builder.store(args[0], room)
    return builder.bitcast(room, context.get_value_type(call.return_type))


def _least(context: Any, builder: Any, call: Any, args: Any) -> Any:
    value, count = args[0], call.args[0].count
    while count := count // 2:
        halves = (ir.VectorType(_I32, count)(list(range(start, start + count))) for start in (0, count))
        value = _pick("<")(builder, *(builder.shuffle_vector(value, value, half) for half in halves))
    return builder.extract_element(value, _I32(0))


def _true_lanes(context: Any, builder: Any, call: Any, args: Any) -> Any:
    return builder.zext(builder.bitcast(args[0], ir.IntType(call.args[0].count)), _I64)


_register(where, _where_type, _where)
_register(load, lambda field, row=None: _of(field.dtype, field.shape[-1]), _loader(0, True))
_register(load_like, lambda like, array, row: _of(array.dtype, _count(like)), _loader(1, True))
_register(span, lambda array, start, count: Lanes(array.dtype, count.literal_value), _loader(0, False))
_register(store, lambda array, value, row=None: types.void, _store)
_register(gather, lambda array, index: _of(array.dtype, _count(index)), _gather)
_register(by_lane, lambda value: types.CPointer(value.dtype if isinstance(value, Lanes) else value), _by_lane)
_register(least, lambda value: value.dtype, _least)
_register(true_lanes, lambda condition: types.int64, _true_lanes)
