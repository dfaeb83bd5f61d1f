"""Several numbers that the processor works on at once.

The compiler makes vector code of long loops by itself, but not of the short ones over a chain's
states or a diary's distinct counts. In compiled code, `Lanes` takes + - * and / with its like and
with plain numbers. Nothing is reordered, so the accuracy of a formula is as written.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes: TypeAlias = Any

# The usual lanes are one register with AVX2, and two on ARM. The wide ones take several, whose
# work can overlap.
WIDTH, WIDE = 4, 16


class _Type(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__(f"Lanes{width}")
        self.width = width


def _vector(kind: _Type, element: Any = None) -> Any:
    return ir.VectorType(element or ir.DoubleType(), kind.width)


register_model(_Type)(lambda manager, kind: models.PrimitiveModel(manager, kind, _vector(kind)))


def _common(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _Type)), None)


def _lanewise(build: Callable[..., Any], context: Any, builder: Any, call: Any, values: Any) -> Any:
    """`build` of the arguments, with any plain number repeated in every lane."""
    lanes, vectors = _common(call.return_type, *call.args), []
    for value, kind in zip(values, call.args, strict=True):
        if kind != lanes:
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(_vector(lanes)(None), number, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, _vector(lanes, ir.IntType(32))(None))
        vectors.append(value)
    return build(builder, *vectors)


def _operator(function: Callable[..., Any], instruction: str) -> None:
    def build(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=["contract"])

    type_callable(function)(lambda _: lambda left, right: _common(left, right))
    for kinds in ((_Type, _Type), (_Type, types.Number), (types.Number, _Type)):
        lower_builtin(function, *kinds)(partial(_lanewise, build))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _operator(getattr(operator, _name), _instruction)
    _operator(getattr(operator, f"i{_name}"), _instruction)


def _place(context: Any, builder: Any, call: Any, values: Any) -> Any:
    kinds = call.args
    table = context.make_array(kinds[0])(context, builder, values[0])
    index = [context.cast(builder, values[at], kinds[at], types.intp) for at in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, kinds[0], table, index)
    return builder.bitcast(pointer, _vector(_common(call.return_type, *kinds)).as_pointer())


def _makers(width: int) -> tuple[Any, Any]:
    def load(_: Any, table: Any, row: Any, column: Any) -> Any:
        """The cells of a contiguous table from one on. The row must have them all."""

        def generate(context: Any, builder: Any, *call: Any) -> Any:
            return builder.load(_place(context, builder, *call), align=8)

        return _Type(width)(table, row, column), generate

    def repeat(_: Any, number: Any) -> Any:
        """A number in every lane."""
        return _Type(width)(number), partial(_lanewise, lambda builder, lanes: lanes)

    return intrinsic(load), intrinsic(repeat)


def _store(_: Any, table: Any, row: Any, column: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> None:
        builder.store(values[3], _place(context, builder, call, values), align=8)

    return types.none(table, row, column, lanes), generate


def _if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """A choice in each lane. NaN is not less than anything."""

    def build(builder: Any, left: Any, right: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", left, right), *choices)

    return _common(left, right)(left, right, then, otherwise), partial(_lanewise, build)


def _add_up(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def build(builder: Any, vector: Any) -> Any:
        terms = [builder.extract_element(vector, ir.IntType(32)(at)) for at in range(lanes.width)]
        while (half := len(terms) // 2) > 0:
            terms = list(map(builder.fadd, terms[:half], terms[half:]))
        return terms[0]

    return types.float64(lanes), partial(_lanewise, build)


def _shift_bits(_: Any, lanes: Any, places: Any) -> Any:
    """Each float's bits moved to the left by a constant, or to the right if that is below 0."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        by, whole = places.literal_value, _vector(lanes, ir.IntType(64))
        shift, bits = builder.shl if by > 0 else builder.lshr, builder.bitcast(values[0], whole)
        return builder.bitcast(shift(bits, whole([abs(by)] * lanes.width)), _vector(lanes))

    return lanes(lanes, places), generate


def _or_bits(_: Any, lanes: Any, number: Any) -> Any:
    """The bits that are set in either."""

    def build(builder: Any, *pair: Any) -> Any:
        bits = (builder.bitcast(each, _vector(lanes, ir.IntType(64))) for each in pair)
        return builder.bitcast(builder.or_(*bits), _vector(lanes))

    return lanes(lanes, number), partial(_lanewise, build)


(load, repeat), (load_wide, repeat_wide) = _makers(WIDTH), _makers(WIDE)
store, if_less, add_up, or_bits = map(intrinsic, (_store, _if_less, _add_up, _or_bits))
shift_bits = intrinsic(prefer_literal=True)(_shift_bits)
