"""Four numbers that the processor works on at once.

The compiler makes vector code of long loops by itself, but not of the short ones over a chain's
states or a diary's distinct counts. In compiled code, `Lanes` takes + - * and / with its like and
with floats. Nothing is reordered, so the accuracy of a formula is as written.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes: TypeAlias = Any

# One register with AVX2, and two on ARM.
WIDTH = 4

_FLOATS, _INTEGERS = (ir.VectorType(each, WIDTH) for each in (ir.DoubleType(), ir.IntType(64)))
_LANES = type("LanesType", (types.Type,), {})("Lanes")
register_model(type(_LANES))(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments, with any plain number repeated in every lane."""
    found = []
    for value, kind in zip(values, signature.args, strict=True):
        if kind != _LANES:
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))
        found.append(value)
    return found


def _result(left: Any, right: Any) -> Any:
    return _LANES if _LANES in (left, right) else None


def _operator(function: Callable[..., Any], instruction: str) -> None:
    def generate(context: Any, builder: Any, *call: Any) -> Any:
        return getattr(builder, instruction)(*_vectors(context, builder, *call), flags=["contract"])

    type_callable(function)(lambda _: _result)
    for kinds in ((_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES)):
        lower_builtin(function, *kinds)(generate)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _operator(getattr(operator, _name), _instruction)
    _operator(getattr(operator, f"i{_name}"), _instruction)


def _lanewise(signature: Any, build: Callable[..., Any]) -> Any:
    return signature, lambda context, builder, *call: build(
        builder, *_vectors(context, builder, *call)
    )


def _place(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    table = context.make_array(kinds[0])(context, builder, values[0])
    index = [context.cast(builder, values[at], kinds[at], types.intp) for at in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, kinds[0], table, index)
    return builder.bitcast(pointer, _FLOATS.as_pointer())


def _load(_: Any, table: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_place(context, builder, signature.args, values), align=8)

    return _LANES(table, row, column), generate


def _store(_: Any, table: Any, row: Any, column: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _place(context, builder, signature.args, values), align=8)

    return types.none(table, row, column, lanes), generate


def _repeat(_: Any, value: Any) -> Any:
    return _lanewise(_LANES(value), lambda builder, lanes: lanes)


def _if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    def build(builder: Any, left: Any, right: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", left, right), *choices)

    return _lanewise(_LANES(left, right, then, otherwise), build)


def _add_up(_: Any, lanes: Any) -> Any:
    def build(builder: Any, lanes: Any) -> Any:
        a, b, c, d = (builder.extract_element(lanes, ir.IntType(32)(at)) for at in range(WIDTH))
        return builder.fadd(builder.fadd(a, c), builder.fadd(b, d))

    return _lanewise(types.float64(lanes), build)


def _bits(_: Any, lanes: Any, places: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        by, whole = signature.args[1].literal_value, builder.bitcast(values[0], _INTEGERS)
        shift = builder.shl if by > 0 else builder.lshr
        return builder.bitcast(shift(whole, _INTEGERS([abs(by)] * WIDTH)), _FLOATS)

    return _LANES(lanes, places), generate


def _either(_: Any, lanes: Any, value: Any) -> Any:
    def build(builder: Any, *pair: Any) -> Any:
        return builder.bitcast(builder.or_(*(builder.bitcast(x, _INTEGERS) for x in pair)), _FLOATS)

    return _lanewise(_LANES(lanes, value), build)


# load(table, row, column): four cells of a contiguous table, which must have them all.
load = intrinsic(_load)
# store(table, row, column, lanes): the reverse.
store = intrinsic(_store)
# repeat(number): it, in every lane.
repeat = intrinsic(_repeat)
# if_less(left, right, then, otherwise): a choice in each lane. NaN is not less than anything.
if_less = intrinsic(_if_less)
# add_up(lanes): their sum.
add_up = intrinsic(_add_up)
# shift_bits(lanes, places): each float's bits moved to the left by a constant, or right if below 0.
shift_bits = intrinsic(prefer_literal=True)(_bits)
# or_bits(lanes, number): the bits that are set in either.
or_bits = intrinsic(_either)
