"""What families, chains and latents have in common, and how several pieces act as one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.model.constraints import FIXED
from sojourn.model.parameter import Parameter
from sojourn.parameters import Layout, Params, Statistics


class OffsetMoments(NamedTuple):
    """Derivatives of an expected log-density in the offsets of its linear predictors.

    `score` is (rows, predictors). `information` is (rows, pairs): the cells of minus the Hessian
    at the pairs of predictors `first` and `second`. Its other cells are 0.
    """

    score: FloatArray
    information: FloatArray
    first: IntArray
    second: IntArray

    @classmethod
    def diagonal(cls, score: FloatArray, information: FloatArray) -> Self:
        """For predictors that do not interact."""
        return cls(score, information, *[np.arange(score.shape[1])] * 2)

    def among(self, columns: IntArray | slice) -> Self:
        """Those of some of the predictors."""
        if isinstance(columns, slice):
            return self
        place = np.full(self.score.shape[1], FIXED)
        place[columns] = np.arange(len(columns))
        kept = (place[self.first] != FIXED) & (place[self.second] != FIXED)
        pairs = self.information[:, kept], place[self.first[kept]], place[self.second[kept]]
        return type(self)(self.score[:, columns], *pairs)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Those of several pieces, whose predictors lie end to end."""
        before = accumulate((part.score.shape[1] for part in parts), initial=0)
        moved = [(*p[:2], p.first + n, p.second + n) for p, n in zip(parts, before, strict=False)]
        return cls(*(np.concatenate(field, axis=-1) for field in zip(*moved, strict=True)))


def slices(sizes: Sequence[int]) -> list[slice]:
    """Where runs of these sizes lie, end to end."""
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


@dataclass(frozen=True, eq=False, kw_only=True)
class Piece(ABC):
    """An immutable part of a bound model, which holds nothing about any one patient.

    It declares its parameters, and improves them from sums over patients. `params` may hold other
    pieces' parameters too. Without `priors`, `fit` applies only those that the user stated.
    """

    priors: bool = True

    @abstractmethod
    def declare(self) -> Sequence[Parameter]:
        """Its parameters. The packed vector holds their free coordinates in this order."""

    @abstractmethod
    def score(self, params: Params, statistics: Statistics) -> FloatArray:
        """The gradient, in the packed vector, of the expected complete-data log-likelihood."""

    @abstractmethod
    def update(self, params: Params, statistics: Statistics) -> Params:
        """The M-step: the penalised maximiser, or a Newton step towards it that EM may halve."""

    @property
    def offers(self) -> tuple[str, ...]:
        """The fast paths that may stand in for the general route: see docs/architecture.md."""
        return ()

    @property
    def covariates(self) -> tuple[str, ...]:
        """The columns that its terms use."""
        return ()

    @property
    def labels_fixed(self) -> bool:
        """Whether its options tell states apart, so that they must not be sorted."""
        return False

    @property
    def notes(self) -> tuple[str, ...]:
        """What binding decided that a reader of the parameters must know, as sentences."""
        return ()

    def centred(self, params: Params) -> Params:
        """The parameters as they are packed, such as intercepts at the terms' means."""
        return params

    def uncentred(self, params: Params) -> Params:
        """The inverse of `centred`. Both take stacks too."""
        return params

    def stated(self, given: dict[str, Any]) -> dict[str, Any]:
        """Given values, with any that may be stated in several shapes put in the layout's."""
        return given

    def without_priors(self) -> Self:
        """The same piece, for maximum likelihood."""
        return replace(self, priors=False)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Those declared, by name, less the effects of formulas that have no terms."""
        declared = self.declare()
        return {
            x.name: x for x in declared if all(x.axes.get(own, [1]) for own in ("term", "trait"))
        }

    @cached_property
    def layout(self) -> Layout:
        """The parameters' axes and labels."""
        return {name: each.axes for name, each in self.parameters.items()}

    @cached_property
    def places(self) -> dict[str, slice]:
        """Where each parameter lies in the packed vector."""
        sizes = [len(each.cells) for each in self.parameters.values()]
        return dict(zip(self.parameters, slices(sizes), strict=True))

    @cached_property
    def coordinates(self) -> list[tuple[Parameter, slice]]:
        """Each declaration, with its place in the packed vector."""
        return list(zip(self.parameters.values(), self.places.values(), strict=True))

    @cached_property
    def size(self) -> int:
        """The length of the packed vector."""
        return sum(place.stop - place.start for _, place in self.coordinates)

    def pack(self, params: Params) -> FloatArray:
        """The free parameters as one unconstrained vector, or a stack of them."""
        centred = self.centred(params)
        parts = [each.pack(centred[name]) for name, each in self.parameters.items()]
        return np.concatenate(parts, axis=-1) if parts else np.empty(0)

    def unpack(self, vector: FloatArray) -> Params:
        """The inverse of `pack`."""
        own = {each.name: each.unpack(vector[..., place]) for each, place in self.coordinates}
        return self.uncentred(own)

    def ravel(self, by_name: Params) -> FloatArray:
        """Arrays with a cell for each cell of the parameters, as one with the packed order."""
        parts = [by_name[name].ravel()[each.cells] for name, each in self.parameters.items()]
        return np.concatenate([np.empty(0), *parts])

    def slots(self, name: str) -> IntArray:
        """For each cell of a parameter, flat, its place in the packed vector or else FIXED."""
        if (each := self.parameters.get(name)) is None:
            return np.empty(0, np.int64)
        slots = np.full(int(np.prod(each.shape)), FIXED)
        slots[each.cells] = np.arange(self.size)[self.places[name]]
        return slots

    def validate(self, params: Params) -> None:
        """Raise ModelError for given values outside their range."""
        for name, each in self.parameters.items():
            each.validate(params[name])

    def _penalties(self, params: Params) -> Iterator[tuple[slice, float, FloatArray, FloatArray]]:
        for each, place in self.coordinates:
            if each.penalty is not None:
                value = (self.centred(params) if each.intercept else params)[each.name]
                yield place, *each.penalty.penalty(each.pack(value))

    def penalty(self, params: Params) -> float:
        """The log of the priors that `update` maximises along with the likelihood."""
        return sum((value for _, value, _, _ in self._penalties(params)), 0.0)

    def penalty_moments(self, params: Params) -> tuple[FloatArray, FloatArray]:
        """The gradient of `penalty`, and the declared priors' precision, by coordinate."""
        gradient, precision = np.zeros(self.size), np.zeros(self.size)
        for place, _, own, curvature in self._penalties(params):
            gradient[place], precision[place] = own, curvature
        return gradient, precision

    def log_prior(self, vector: FloatArray) -> FloatArray:
        """The prior density of a packed vector, or of each in a stack."""
        logs = (each.prior.log_density(vector[..., place]) for each, place in self.coordinates)
        return np.asarray(sum(logs, np.zeros(vector.shape[:-1])))

    def prior_gradient(self, vector: FloatArray) -> FloatArray:
        """The gradient of `log_prior`."""
        parts = [each.prior.gradient(vector[place]) for each, place in self.coordinates]
        return np.concatenate([np.empty(0), *parts])


@dataclass(frozen=True, eq=False, kw_only=True)
class Joint(Piece):
    """Pieces whose packed vectors lie end to end. Their statistics' names begin with a number."""

    @property
    @abstractmethod
    def pieces(self) -> Sequence[Piece]:
        """The pieces, in order."""

    def split(self, params: Params) -> Sequence[Params]:
        """Each piece's parameters, under its own names."""
        return [params] * len(self.pieces)

    def join(self, parts: Sequence[Params]) -> Params:
        """The inverse of `split`."""
        return {name: value for part in parts for name, value in part.items()}

    def each(self, params: Params, *more: Any) -> Iterator[tuple[Any, ...]]:
        """Each piece with its own parameters, and its own of anything `more`."""
        return zip(self.pieces, self.split(params), *more, strict=True)

    @staticmethod
    def merged(parts: Sequence[Statistics]) -> Statistics:
        """The pieces' statistics as one set."""
        return {f"{at} {name}": x for at, part in enumerate(parts) for name, x in part.items()}

    def apart(self, statistics: Statistics) -> list[Statistics]:
        """The inverse of `merged`."""
        parts: list[Statistics] = [{} for _ in self.pieces]
        for key, value in statistics.items():
            at, name = key.split(" ", 1)
            parts[int(at)][name] = value
        return parts

    @cached_property
    def spans(self) -> list[slice]:
        """Where each piece lies in the packed vector."""
        return slices([piece.size for piece in self.pieces])

    @cached_property
    def coordinates(self) -> list[tuple[Parameter, slice]]:
        return [
            (each, slice(span.start + place.start, span.start + place.stop))
            for piece, span in zip(self.pieces, self.spans, strict=True)
            for each, place in piece.coordinates
        ]

    @property
    def covariates(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for piece in self.pieces for name in piece.covariates))

    @property
    def labels_fixed(self) -> bool:
        return any(piece.labels_fixed for piece in self.pieces)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note for piece in self.pieces for note in piece.notes))

    def declare(self) -> Sequence[Parameter]:
        return [each for piece in self.pieces for each in piece.parameters.values()]

    def pack(self, params: Params) -> FloatArray:
        parts = [piece.pack(own) for piece, own in self.each(params) if piece.parameters]
        return np.concatenate(parts, axis=-1)

    def unpack(self, vector: FloatArray) -> Params:
        pairs = zip(self.pieces, self.spans, strict=True)
        return self.join([piece.unpack(vector[..., span]) for piece, span in pairs])

    def validate(self, params: Params) -> None:
        for piece, own in self.each(params):
            piece.validate(own)

    def penalty(self, params: Params) -> float:
        return float(sum(piece.penalty(own) for piece, own in self.each(params)))

    def penalty_moments(self, params: Params) -> tuple[FloatArray, FloatArray]:
        parts = zip(*(piece.penalty_moments(own) for piece, own in self.each(params)), strict=True)
        gradient, precision = map(np.concatenate, parts)
        return gradient, precision

    def score(self, params: Params, statistics: Statistics) -> FloatArray:
        parts = self.each(params, self.apart(statistics))
        return np.concatenate([piece.score(*own) for piece, *own in parts])

    def update(self, params: Params, statistics: Statistics) -> Params:
        parts = self.each(params, self.apart(statistics))
        return self.join([piece.update(*own) for piece, *own in parts])
