"""Operations that Numba lacks. Each is a plain Python function, followed by its compiled forms."""

import threading
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

_I1, _I32, _I64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)
_TICKETS = threading.Lock()
_WORD = 2**64 - 1
SPREAD = 16
"""How many numbers `spread_bits` writes."""


def for_gpu(builder: Any) -> bool:
    return builder.module.triple.startswith("nvptx")


def own_rows(count: int) -> range:
    """The rows that this thread is to do: all of them on the CPU, and its own share on a GPU."""
    first, step = getattr(threading.current_thread(), "grid", (0, 1))  # set under the CUDA simulator
    return range(first, count, step)


@intrinsic
def _first_and_step(_typing: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def read(register: str) -> Any:
            name = f"llvm.nvvm.read.ptx.sreg.{register}.x"
            function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_I32, []), name)
            return builder.zext(builder.call(function, []), _I64)

        pair = _I64(0), _I64(1)
        if for_gpu(builder):
            thread, threads, block, blocks = map(read, ("tid", "ntid", "ctaid", "nctaid"))
            pair = builder.add(builder.mul(block, threads), thread), builder.mul(blocks, threads)
        return context.make_tuple(builder, signature.return_type, pair)

    return types.UniTuple(types.int64, 2)(), build


@overload(own_rows)
def _own_rows(count: Any) -> Callable[..., Any]:
    def compiled(count: Any) -> Any:
        first, step = _first_and_step()
        return range(first, count, step)

    return compiled


def count_bits(bits: int) -> int:
    """How many of a 64-bit word's bits are set."""
    return (int(bits) & _WORD).bit_count()


@intrinsic
def _ctpop(_typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@overload(count_bits)
def _count_bits(bits: Any) -> Callable[..., Any]:
    def compiled(bits: Any) -> Any:
        return _ctpop(bits)

    return compiled


def lowest_bit(bits: int) -> int:
    """The position of the lowest set bit; 64 if there is none."""
    return (int(bits) & -int(bits)).bit_length() - 1 if bits else 64


@intrinsic
def _cttz(_typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(args[0], _I1(0))


@overload(lowest_bit)
def _lowest_bit(bits: Any) -> Callable[..., Any]:
    def compiled(bits: Any) -> Any:
        return _cttz(bits)

    return compiled


def nth_bit(bits: int, n: int) -> int:
    """The position of the set bit that has `n` set bits below it."""
    for _ in range(n):
        bits &= bits - 1
    return lowest_bit(bits)


@intrinsic
def _deposit_and_find(_typing: Any, bits: Any, n: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if for_gpu(builder) or "+bmi2" not in context.codegen().magic_tuple()[2].split(","):
            return context.compile_internal(builder, nth_bit, signature, args)
        kind = ir.FunctionType(_I64, [_I64, _I64])
        deposit = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.bmi.pdep.64")
        return builder.cttz(builder.call(deposit, [builder.shl(_I64(1), args[1]), args[0]]), _I1(0))

    return types.int64(types.int64, types.int64), build


@overload(nth_bit)
def _nth_bit(bits: Any, n: Any) -> Callable[..., Any]:
    def compiled(bits: Any, n: Any) -> Any:
        return _deposit_and_find(bits, n)

    return compiled


def spread_bits(out: Any, start: int, bits: int) -> None:
    """Write the lowest `SPREAD` bits as zeros and ones into a float32 vector, from `start` on."""
    for bit in range(SPREAD):
        out[start + bit] = (bits >> bit) & 1


@intrinsic
def _store_as_vector(_typing: Any, out: Any, start: Any, bits: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        integers, floats = ir.VectorType(_I32, SPREAD), ir.VectorType(ir.FloatType(), SPREAD)
        first = builder.insert_element(integers(None), builder.trunc(args[2], _I32), _I32(0))
        copies = builder.shuffle_vector(first, first, integers(None))
        own_bit = integers([1 << bit for bit in range(SPREAD)])
        is_set = builder.icmp_unsigned("==", builder.and_(copies, own_bit), own_bit)
        array = context.make_array(signature.args[0])(context, builder, args[0])
        target = builder.bitcast(builder.gep(array.data, [args[1]]), floats.as_pointer())
        builder.store(builder.select(is_set, floats([1.0] * SPREAD), floats(None)), target, align=4)

    return types.void(out, types.int64, types.int64), build


@overload(spread_bits)
def _spread_bits(out: Any, start: Any, bits: Any) -> Callable[..., Any]:
    def compiled(out: Any, start: Any, bits: Any) -> None:
        _store_as_vector(out, start, bits)

    return compiled if out == types.float32[::1] else spread_bits


def prefetch(array: Any, index: int) -> None:
    """Start loading an element of a contiguous vector into the cache. Any index is safe."""


@intrinsic
def _prefetch_element(_typing: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        # For reading, kept in every level, as data.
        arguments = [address, _I32(0), _I32(3), _I32(1)]
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments)

    return types.void(array, types.int64), build


@overload(prefetch)
def _prefetch(array: Any, index: Any) -> Callable[..., Any]:
    def compiled(array: Any, index: Any) -> None:
        _prefetch_element(array, index)

    return compiled


def take_ticket(counter: Any) -> int:
    """Add 1 to the int64 `counter[0]`, and give what it was. No two threads get the same."""
    with _TICKETS:
        counter[0] += 1
        return counter[0] - 1


@intrinsic
def _add_atomically(_typing: Any, counter: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return builder.atomic_rmw("add", data, _I64(1), "monotonic")

    return types.int64(counter), build


@overload(take_ticket)
def _take_ticket(counter: Any) -> Callable[..., Any]:
    def compiled(counter: Any) -> Any:
        return _add_atomically(counter)

    return compiled


def copy_state(target: Any, source: Any) -> None:
    """Make one record equal to another."""
    for field in source.dtype.names:
        target[field] = source[field]


@intrinsic
def _copy_bytes(_typing: Any, target: Any, source: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cgutils.raw_memcpy(builder, args[0], args[1], _I64(signature.args[0].size), 1)

    return types.void(target, target), build


@overload(copy_state)
def _copy_state(target: Any, source: Any) -> Callable[..., Any]:
    def compiled(target: Any, source: Any) -> None:
        _copy_bytes(target, source)

    return compiled


def clear_state(state: Any) -> None:
    """Set all of a record's fields to zero."""
    for field in state.dtype.names:
        state[field] = 0


@intrinsic
def _clear_bytes(_typing: Any, state: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cgutils.memset(builder, args[0], _I64(signature.args[0].size), 0)

    return types.void(state), build


@overload(clear_state)
def _clear_state(state: Any) -> Callable[..., Any]:
    def compiled(state: Any) -> None:
        _clear_bytes(state)

    return compiled
