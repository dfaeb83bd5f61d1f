"""Outcomes of several kinds, independent of one another given the state."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from scipy import sparse

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model.families.base import Emission
from sojourn.model.families.lines import distinct_rows
from sojourn.model.families.marginals import Marginal
from sojourn.model.families.naming import Naming
from sojourn.model.parameter import Parameter
from sojourn.model.piece import Joint, OffsetMoments, slices
from sojourn.parameters import Params, Statistics, relabel


@dataclass(frozen=True, eq=False)
class ProductRows:
    """Each part's rows, and its own line for each line of the whole."""

    codes: IntArray
    parts: tuple[Any, ...]
    lines: tuple[IntArray, ...]

    @cached_property
    def _summing(self) -> list[sparse.csc_array]:
        count = len(self.lines[0])
        ones, starts = np.ones(count), np.arange(count + 1)
        return [
            sparse.csc_array((ones, lines, starts), (rows.codes.max() + 1, count))
            for rows, lines in zip(self.parts, self.lines, strict=True)
        ]

    def shares(self, weights: FloatArray) -> Iterator[FloatArray]:
        """The weights summed over each part's own lines."""
        return (np.ascontiguousarray(summing @ weights) for summing in self._summing)


@dataclass(frozen=True, eq=False, kw_only=True)
class Product(Joint, Emission[ProductRows]):
    """Each of the `parts` describes some of the `outcomes`. Latents act on those `moved`."""

    parts: tuple[Emission[Any], ...]
    moved: tuple[int, ...] = ()

    @property
    def pieces(self) -> Sequence[Emission[Any]]:
        return self.parts

    @cached_property
    def naming(self) -> Naming:
        """How the parts' parameters are named in the whole."""
        return Naming(self.parts)

    @cached_property
    def order(self) -> IntArray:
        """Where each outcome is among those of the parts, taken end to end."""
        names = [name for part in self.parts for name in part.outcomes]
        return np.array([names.index(name) for name in self.outcomes])

    def declare(self) -> Sequence[Parameter]:
        own = {
            aliases[name].name: each
            for part, aliases in zip(self.parts, self.naming.aliases, strict=True)
            for name, each in part.parameters.items()
        }
        return [replace(own[name], name=name, axes=x) for name, x in self.naming.layout.items()]

    def split(self, params: Params) -> Sequence[Params]:
        return self.naming.split(params)

    def join(self, parts: Sequence[Params]) -> Params:
        return self.naming.join(parts)

    def without_priors(self) -> Self:
        return replace(self, parts=tuple(part.without_priors() for part in self.parts))

    def stated(self, given: dict[str, Any]) -> dict[str, Any]:
        for part, aliases in zip(self.parts, self.naming.aliases, strict=True):
            names = {own: a.name for own, a in aliases.items() if a.outcomes is None}
            values = part.stated({own: given[x] for own, x in names.items() if x in given})
            given = given | {names[own]: value for own, value in values.items()}
        return given

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        return {name: own for part in self.parts for name, own in part.levels.items()}

    @property
    def predictors(self) -> tuple[str, ...]:
        return tuple(label for at in self.moved for label in self.parts[at].predictors)

    @property
    def units(self) -> FloatArray:
        return np.concatenate([np.empty(0), *(self.parts[at].units for at in self.moved)])

    @property
    def counted(self) -> tuple[str, ...]:
        return tuple(name for piece in self.pieces for name in piece.counted)

    def columns(self, data: Cohort) -> list[Cohort]:
        """Each part's share of the data."""
        names = dict(zip(self.outcomes, data.outcomes, strict=True))
        return [data.select(tuple(names[name] for name in part.outcomes)) for part in self.parts]

    def prepare(self, data: Cohort) -> ProductRows:
        pairs = zip(self.parts, self.columns(data), strict=True)
        parts = tuple(part.prepare(own) for part, own in pairs)
        codes, chosen = distinct_rows(data, [rows.codes for rows in parts])
        return ProductRows(codes, parts, tuple(rows.codes[chosen] for rows in parts))

    def _start(
        self, data: Cohort, rng: Generator, attempt: int, progressive: bool, within: tuple[int, ...]
    ) -> Params:
        starts = []
        for at, (part, own) in enumerate(zip(self.parts, self.columns(data), strict=True)):
            begin = part.start_within if at in within else part.start
            start = begin(own, rng, attempt, progressive)
            if at and attempt % 2 and not (progressive or part.labels_fixed):
                # Outcomes need not rise together.
                start = relabel(start, part.layout, rng.permutation(self.states))
            starts.append(start)
        return self.join(starts)

    def start(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        return self._start(data, rng, attempt, progressive, ())

    def start_within(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        return self._start(data, rng, attempt, progressive, self.moved)

    def log_density(self, params: Params, rows: ProductRows) -> FloatArray:
        table = np.zeros((len(rows.lines[0]), self.states))
        for part, own, part_rows, lines in self.each(params, rows.parts, rows.lines):
            table += part.log_density(own, part_rows).take(lines, axis=0)
        return table

    def statistics(self, params: Params, rows: ProductRows, weights: FloatArray) -> Statistics:
        each = self.each(params, rows.parts, rows.shares(weights))
        return self.merged([part.statistics(*arguments) for part, *arguments in each])

    def level(self, params: Params) -> FloatArray:
        levels = [len(part.outcomes) * part.level(own) for part, own in self.each(params)]
        return np.asarray(sum(levels) / len(self.outcomes))

    def capped(self, draws: Params) -> Params:
        return draws | self.join([part.capped(own) for part, own in self.each(draws)])

    def marginals(self, params: Params, rows: ProductRows) -> list[Marginal]:
        found = [
            type(marginal)(*(array[lines] for array in marginal))
            for part, own, part_rows, lines in self.each(params, rows.parts, rows.lines)
            for marginal in part.marginals(own, part_rows)
        ]
        return [found[at] for at in self.order]

    def draw(self, params: Params, rows: ProductRows, path: IntArray, rng: Generator) -> FloatArray:
        values = [part.draw(*own, path, rng) for part, *own in self.each(params, rows.parts)]
        return np.ascontiguousarray(np.hstack(values)[:, self.order])

    def shifted(self, rows: ProductRows, index: IntArray, offset: FloatArray) -> ProductRows:
        parts, lines = list(rows.parts), [own.codes[index] for own in rows.parts]
        codes = np.arange(len(index))
        spans = slices([len(self.parts[at].predictors) for at in self.moved])
        for at, span in zip(self.moved, spans, strict=True):
            parts[at], lines[at] = self.parts[at].shifted(parts[at], index, offset[:, span]), codes
        return ProductRows(codes, tuple(parts), tuple(lines))

    def offset_moments(
        self, params: Params, rows: ProductRows, weights: FloatArray
    ) -> OffsetMoments:
        own = self.split(params)
        return OffsetMoments.joined(
            [self.parts[at].offset_moments(own[at], rows.parts[at], weights) for at in self.moved]
        )
