"""A folder of Parquet files of patients: reading one, and checking that all agree."""

from collections.abc import Sequence
from glob import escape, glob
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from sojourn.data.cohort import Cohort
from sojourn.data.visits.read import read
from sojourn.errors import DataError
from sojourn.wording import listed, shown

REMEDIES = {
    "outcomes": "Name them with outcomes=.",
    "columns": "Write every file with the same ones.",
    "step": "Give it with step=.",
    "categories": "Every file must show them all, or else code them as numbers.",
    "type": "Write it as the same type in every file.",
}

Stamp = tuple[int, int]


class Outline(NamedTuple):
    """What one file holds, without any patient's values. `traits` must be the same in all."""

    name: str
    patients: int
    rows: int
    observations: int
    outcomes: tuple[str, ...]
    traits: dict[tuple[str, str], str]


def _stamp(path: Path) -> Stamp | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


def find_parts(folder: str) -> dict[str, Stamp | None]:
    """The files with rows, at any depth. Names that start with . or _ are a writer's own."""
    root = Path(folder)
    if not root.is_dir():
        raise DataError(f"{root} is not a folder. On a cluster, every worker must see it.")
    found = {}
    # Unlike Path.glob, this follows a link to a folder.
    for path in sorted(map(Path, glob(f"{escape(folder)}/**", recursive=True))):  # noqa: PTH207
        name = path.relative_to(root)
        if path.is_dir() or any(part.startswith((".", "_")) for part in name.parts):
            continue
        if path.suffix.lower() not in (".parquet", ".pq"):
            raise DataError(f"{path} is not a .parquet file. Move it out of the folder.")
        if not _is_empty(path):
            found[name.as_posix()] = _stamp(path)
    if not found:
        raise DataError(f"{root} holds no Parquet file with any rows.")
    return found


def _is_empty(path: Path) -> bool:
    import pyarrow.parquet

    try:
        return not pyarrow.parquet.read_metadata(path).num_rows
    except (pa.ArrowException, OSError):
        return False  # reading it will say what is wrong


def read_part(path: Path, stamp: Stamp | None, options: dict[str, Any]) -> Cohort:
    """One file, which is read again if its worker is lost, and so must not have changed."""
    if _stamp(path) != stamp:
        raise DataError(f"{path} has changed or gone since the folder was read. Read it again.")
    return read(path, **options)


def outline(name: str, data: Cohort) -> Outline:
    """The file's size and form."""
    clock = data.clock
    step = "irregular" if clock.step is None else f"{clock.step:.9g} {clock.unit or ''}".strip()
    traits = {
        ("outcomes", ""): ", ".join(data.outcomes),
        ("columns", ""): ", ".join(sorted(data.covariates.columns)) or "no others",
        ("type", clock.name): "dates" if clock.dated else "numbers",
        ("step", ""): step,
    }
    for column in data.outcomes:
        traits["categories", column] = ", ".join(data.levels.get(column, ["numbers"]))
    for label, cells in data.covariates.items():
        if cells.notna().any():
            kind = {"M": "dates", "O": "text"}.get(cells.dtype.kind, "numbers")
            traits["type", str(label)] = kind
    return Outline(name, data.patients, len(data), data.observations, data.outcomes, traits)


def require_agreement(outlines: Sequence[Outline]) -> None:
    """Refuse files that could not be one table."""
    first: dict[tuple[str, str], Outline] = {}
    for each in outlines:
        for trait, value in each.traits.items():
            if (other := first.setdefault(trait, each)).traits[trait] != value:
                what, column = trait
                subject = f"the {what} of {shown(column)}" if column else f"their {what}"
                raise DataError(
                    f"The partitions disagree on {subject}: {other.name} has "
                    f"{other.traits[trait]}, and {each.name} has {value}. {REMEDIES[what]}"
                )


def identifiers(name: str, data: Cohort) -> "pd.Series[Any]":
    """The file's name, indexed by its patients."""
    return pd.Series(name, pd.Index(data.ids).astype(str), dtype="category")


def require_whole_patients(files: Sequence["pd.Series[Any]"]) -> None:
    """Refuse a patient who is in more than one file, given each file's `identifiers`."""
    everyone = files[0].index.append([each.index for each in files[1:]])
    if len(split := everyone[everyone.duplicated()]):
        names = [each.iloc[0] for each in files if split[0] in each.index]
        raise DataError(
            f"Patient {shown(split[0])} is split across partitions: {listed(names)}. Partition by "
            "patient, so that each one's rows are in a single file."
        )
