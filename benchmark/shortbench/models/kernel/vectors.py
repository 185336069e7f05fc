"""Vectors of floats for Numba, which has none of its own.

LLVM maps them to the processor's instructions: one register with AVX, two with NEON or SSE. Arrays
are contiguous, and a position counts floats from an array's start, whatever its shape. Positions
are checked under NUMBA_BOUNDSCHECK=1, like any other index.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import config, njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

F = TypeVar("F", bound=Callable[..., Any])

PROCESSOR = str(cpu_target.target_context.codegen().magic_tuple())
"""What Numba compiles for: a platform, a model and its features."""
LANES = 16 if "+avx512f" in PROCESSOR else 8

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(cgutils.int32_t, LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _address(context: Any, builder: Any, kind: Any, array: Any, first: Any, floats: int) -> Any:
    """A pointer to one float or to a vector of them, from position `first` on."""
    fields = context.make_array(kind)(context, builder, array)
    if config.BOUNDSCHECK:
        for position in (first, builder.add(first, first.type(floats - 1))):
            cgutils.do_boundscheck(context, builder, position, fields.nitems)
    pointee = _FLOATS if floats == LANES else ir.FloatType()
    return builder.bitcast(builder.gep(fields.data, [first], inbounds=True), pointee.as_pointer())


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    """The floats from `position` on."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], LANES), align=4)

    return _vector(array, types.intp), emit


@intrinsic
def spread(_: Any, array: Any, position: Any) -> Any:
    """The float at `position`, in every lane."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        value = builder.load(_address(context, builder, array, values[0], values[1], 1))
        first = builder.insert_element(_FLOATS(None), value, cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, _INDICES(None))

    return _vector(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    """Puts `vector` at `position`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], LANES)
        builder.store(values[2], address, align=4)

    return types.void(array, types.intp, _vector), emit


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.fadd(*values)

    return _vector(_vector, _vector), emit


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, in one instruction where the processor has it."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        product = builder.fmul(values[0], values[1], flags=["contract"])
        return builder.fadd(product, values[2], flags=["contract"])

    return _vector(_vector, _vector, _vector), emit


@intrinsic
def transpose_square(
    _: Any, source: Any, start: Any, step: Any, target: Any, target_start: Any, target_step: Any
) -> Any:
    """Copies LANES × LANES floats, transposed. Each side has a first position and a row's step."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        def rows(kind: Any, array: Any, first: Any, step: Any) -> list[Any]:
            starts = [builder.add(first, builder.mul(step, step.type(i))) for i in range(LANES)]
            return [_address(context, builder, kind, array, at, LANES) for at in starts]

        vectors = [builder.load(address, align=4) for address in rows(source, *values[:3])]
        for _ in range(LANES.bit_length() - 1):
            vectors = _riffled(builder, vectors)
        for vector, address in zip(vectors, rows(target, *values[3:]), strict=True):
            builder.store(vector, address, align=4)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), emit


def _riffled(builder: Any, vectors: list[Any]) -> list[Any]:
    """The floats of the first half, interleaved with those of the second, like a deck of cards.

    It rotates the bits of each float's position by one, so log₂ LANES rounds swap row and column.
    """
    order = [lane + side for lane in range(LANES) for side in (0, LANES)]
    halves = _INDICES(order[:LANES]), _INDICES(order[LANES:])
    pairs = zip(vectors[: LANES // 2], vectors[LANES // 2 :], strict=True)
    return [builder.shuffle_vector(a, b, half) for a, b in pairs for half in halves]


def inlined(helper: F) -> F:
    """Marks a helper of the compiled loops, which Python itself never calls."""
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, njit(helper, forceinline=True, error_model="numpy", **wrappers))
