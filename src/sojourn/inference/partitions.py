"""A cohort that stays where it was read. Functions go to it, and only their sums come back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

from sojourn import progress
from sojourn.data import pilot
from sojourn.data.cohort import Cohort
from sojourn.data.options import counted
from sojourn.data.visits import parts
from sojourn.errors import DataError
from sojourn.model.model import Description, Model
from sojourn.model.pilot import require_learnable
from sojourn.parallel import Client, parallel_map
from sojourn.parallel.cluster import Cluster

Result = TypeVar("Result")


class Here:
    """This process, in a cluster's place."""

    named = None

    def map(self, function: Callable[[Any], Any], inputs: Sequence[Any]) -> list[Any]:
        return parallel_map(function, inputs)

    def fetch(self, value: Any) -> Any:
        return value


@dataclass(frozen=True, eq=False, repr=False)
class Part:
    """What was made from one file, and the latest `result` from it."""

    name: str
    content: Any
    size: int
    result: Any = None

    def __sizeof__(self) -> int:
        """Dask asks this when it weighs moving a value to another worker."""
        return self.size


class Partitions:
    """What `read_partitions` returns, for `HMM.fit`.

    Attributes:
        patients: How many there are in all.
        observations: The rows with an outcome.
        outcomes: The outcomes' names.
        notes: What the reader understood, changed or doubted in each file.
    """

    def __init__(self, folder: str, options: dict[str, Any], site: Here | Cluster) -> None:
        self.site = site
        stamps = self._one(parts.find_parts, folder)
        self.parts = site.map(partial(_read, folder, stamps, options), list(stamps))
        outlines, notes = zip(*self._one(list, site.map(_outline, self.parts)), strict=True)
        parts.require_agreement(outlines)
        self._one(parts.require_whole_patients, site.map(_identifiers, self.parts))
        self.patients: int = sum(each.patients for each in outlines)
        self.observations: int = sum(each.observations for each in outlines)
        self.outcomes: tuple[str, ...] = outlines[0].outcomes
        self.notes = tuple(note for own in notes for note in own)
        if any("=" in name for name in stamps):
            self.notes += ("Folder names such as site=A were not read as columns.",)
        self.share = pilot.pilot_share(self.patients, sum(each.rows for each in outlines))
        samples = site.map(partial(_sample, self.share), self.parts)
        (self.pilot,) = site.map(partial(_pilot, self.share), [samples])

    def _one(self, function: Callable[[Any], Result], value: Any) -> Result:
        return cast(Result, self.site.fetch(*self.site.map(function, [value])))

    def on_pilot(self, function: Callable[[Cohort], Result]) -> Result:
        """`function` of the pilot sample, run where that is held."""
        return self._one(function, self.pilot)

    def bind(self, description: Description, client: Client = None) -> Model:
        """The model, with its scales, categories and knots learned from the pilot sample."""
        if client is not None and client != self.site.named:
            raise DataError(
                "Partitions are fitted where they are. Give client= to read_partitions."
            )
        if self.share < 1:
            require_learnable(description)
        return self.on_pilot(description.bind)

    def __repr__(self) -> str:
        return (
            f"Partitions({counted(len(self.parts), 'file')}, {counted(self.patients, 'patient')}, "
            f"outcomes: {', '.join(self.outcomes)})"
        )


Patients: TypeAlias = Cohort | Partitions


def on_pilot(data: Patients, function: Callable[[Cohort], Result]) -> Result:
    """`function` of a cohort, or of the sample that stands for partitions."""
    return function(data) if isinstance(data, Cohort) else data.on_pilot(function)


def read_partitions(
    folder: str | PathLike[str], *, id: str, client: Client = None, **options: Any
) -> Partitions:
    """Read a folder of Parquet files, each with whole patients, and leave them on the workers.

    Args:
        folder: Every worker must see it at the same path.
        id: The column of patients.
        client: A Dask client or a scheduler's address. Without one, the files are read here.
        **options: As for `read`.
    """
    site = Here() if client is None else Cluster(client)
    if id is None:
        raise DataError("Partitions need the column of patients. Name it with id=.")
    if any(options.get(name) is not None for name in ("events", "event", "dropout")):
        raise DataError("Events cannot be read with partitions. Read the visits with sj.read.")
    with progress.task("Reading the partitions"):
        return Partitions(str(Path(folder).expanduser().absolute()), options | {"id": id}, site)


def in_file(name: str, function: Callable[..., Result], *arguments: Any) -> Result:
    """Call `function`, and say which file any fault in the data belongs to."""
    try:
        return function(*arguments)
    except DataError as error:
        raise error.within(name) from None


def _read(folder: str, stamps: dict[str, Any], options: dict[str, Any], name: str) -> Part:
    data = in_file(name, parts.read_part, Path(folder, name), stamps[name], options)
    return Part(name, data, data.values.nbytes + 8 * len(data) * (4 + data.covariates.shape[1]))


def _outline(part: Part) -> tuple[parts.Outline, list[str]]:
    notes = [f"{part.name}: {note}" for note in part.content.notes]
    return parts.outline(part.name, part.content), notes


def _identifiers(part: Part) -> Any:
    return parts.identifiers(part.name, part.content)


def _sample(share: float, part: Part) -> Cohort:
    return pilot.sampled(part.content, share)


def _pilot(share: float, samples: list[Cohort]) -> Cohort:
    return pilot.sampled(pilot.joined(samples), share)
