"""A user's table, before its columns are given a meaning."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sojourn.arrays import BoolArray, IntArray
from sojourn.data.cells.appearance import MISSING, as_text, kind
from sojourn.data.options import Names, several
from sojourn.errors import DataError
from sojourn.wording import Option, shown

SAMPLE = 60
NO_ROWS = "The table has no rows of data. Check that it was exported in full."


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of raw cells.

    Attributes:
        rows: Each row's number as the user sees it.
        notes: What has been understood so far. Tables derived from this one share the list.
        unnamed: Columns that had no name in the source.
        aside: Columns that are taken for a count, a time or an outcome only if they are named.
        from_file: False for a data frame, whose identifiers keep their type.
        comma_locale: Whether text such as 1.200 might mean twelve hundred.
        private: Whether messages must not quote text, which might be a name or a note.
        exported: The day of the export, where the file gives it.
        headings: For each column that was joined from several, the heading over each cell.
    """

    frame: pd.DataFrame
    rows: IntArray
    notes: list[str] = field(default_factory=list)
    unnamed: frozenset[str] = frozenset()
    aside: frozenset[str] = frozenset()
    from_file: bool = True
    comma_locale: bool = False
    private: bool = False
    exported: str | None = None
    headings: dict[str, NDArray[Any]] = field(default_factory=dict)
    _samples: dict[str, list[Any]] = field(default_factory=dict, init=False)
    _distinct: dict[str, tuple[IntArray, "pd.Index[Any]"]] = field(default_factory=dict, init=False)
    date_order: str | None = None
    decimal: str | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        """The columns' names."""
        return list(self.frame.columns)

    def matches(self, name: object) -> list[str]:
        """The column of this name, or else those that differ from it only in case and spacing."""
        wanted = as_text(name)
        if wanted in self.frame.columns:
            return [wanted]
        plain = [own.casefold().replace("_", " ").split() for own in (wanted, *self.names)]
        return [own for own, each in zip(self.names, plain[1:], strict=True) if each == plain[0]]

    def find(self, name: object, option: str) -> str:
        """The column that an option names."""
        found = self.matches(name)
        if len(found) != 1:
            raise DataError(
                "There is no column {column:shown}, which {option} names. "
                "The columns are {columns:and}.",
                code="no-such-column",
                column=name,
                option=Option(option, choices=tuple(self.names)),
                columns=self.names,
            )
        return found[0]

    def optional(self, name: object, option: str) -> str | None:
        """The column that an option names, if the option was given."""
        return None if name is None else self.find(name, option)

    def find_all(self, names: Names | None, option: str) -> list[str]:
        """The columns that a list option names."""
        whole = [names] if isinstance(names, str) and self.matches(names) else several(names)
        return [self.find(name, option) for name in whole]

    def take(self, index: IntArray | BoolArray | slice) -> Self:
        """These rows."""
        return replace(self, frame=self.frame.iloc[index], rows=self.rows[index])

    def with_column(self, name: str, cells: Any) -> Self:
        """The table with one column replaced."""
        frame = self.frame.copy(deep=False)
        frame[name] = cells
        return replace(self, frame=frame)

    def fault(
        self, name: str, position: int | np.integer[Any], problem: str, code: str = "bad-cell"
    ) -> DataError:
        """An error about one cell. `problem` goes on from "Row 3 of column 'x' holds 'y', "."""
        cell = self.frame[name].iloc[int(position)]
        text = "" if pd.isna(cell) is True else as_text(cell)
        if name in self.headings:
            name = self.headings[name][self.frame.index[int(position)]]
        hidden = self.private and sum(map(str.isalpha, text)) > 3
        holds = "is empty" if not text else "holds text" if hidden else f"holds {shown(text)}"
        return DataError(
            "Row {row} of column {column:shown} {holds}, {problem}",
            code=code,
            row=int(self.rows[position]),
            column=name,
            holds=holds,
            problem=problem,
        )

    def refuse(self, name: str, wrong: BoolArray, problem: str, code: str = "bad-cell") -> None:
        """Raise the `fault` of the first row that is wrong, if any is."""
        if wrong.any():
            raise self.fault(name, wrong.argmax(), problem, code)

    def distinct(self, name: str) -> tuple[IntArray, "pd.Index[Any]"]:
        """Each row's position among the column's distinct cells (-1 if null), and those cells."""
        if name not in self._distinct:
            self._distinct[name] = self._factorised(name)
        return self._distinct[name]

    def _factorised(self, name: str) -> tuple[IntArray, "pd.Index[Any]"]:
        column = self.frame[name]
        if isinstance(column.dtype, pd.StringDtype) and _comes_in_runs(column):
            starts = np.append(True, column.array[1:] != column.array[:-1])
            codes, cells = pd.factorize(column[starts])
            return np.repeat(codes, np.diff(np.flatnonzero(starts), append=len(column))), cells
        try:
            return pd.factorize(column)
        except TypeError:  # cells that hold lists
            return pd.factorize(self.frame[name].map(str))

    def sample(self, name: str) -> list[Any]:
        """Filled cells from all through a column."""
        if name not in self._samples:
            column = self.frame[name]
            filled = [cell for cell in _spaced(column) if as_text(cell) not in MISSING]
            if len(filled) <= SAMPLE // 6 and len(column) > SAMPLE:
                filled = _spaced(column[~is_empty(column) & ~column.astype("str").isin(MISSING)])
            self._samples[name] = filled
        return self._samples[name]

    def holds(self, name: str, ignoring: Sequence[str] = ()) -> str:
        """What most of a column's filled cells are: "number", "date", "text" or "blank"."""
        column = self.frame[name]
        if column.dtype.kind in "biuf" and column.notna().any():
            return "number"
        kinds: Counter[str] = Counter(
            kind(cell) for cell in self.sample(name) if as_text(cell) not in ignoring
        )
        most = max(("number", "date", "text"), key=lambda each: kinds[each])
        return most if kinds[most] else "blank"

    def empty_rows(self) -> NDArray[np.intp]:
        """The positions of rows with nothing in them."""
        empty = None
        for name in self.names:
            column = self.frame[name] if empty is None else self.frame[name].iloc[empty]
            found = np.flatnonzero(is_empty(column))
            empty = found if empty is None else empty[found]
            if not len(empty):
                break
        return np.arange(len(self)) if empty is None else empty

    def without_empty_rows(self) -> Self:
        """The rows that hold something."""
        empty = self.empty_rows()
        if len(empty) == len(self):
            raise DataError(NO_ROWS)
        return self.take(np.delete(np.arange(len(self)), empty)) if len(empty) else self


def labels(
    table: Table, name: str, blank: Sequence[str] = ("",), spell: Callable[[object], str] = as_text
) -> tuple[IntArray, "pd.Index[str]"]:
    """Each row's position among a column's distinct texts (-1 if blank), and those texts."""
    codes, cells = table.distinct(name)
    if isinstance(cells.dtype, pd.StringDtype) and cells.str.isascii().all():
        texts = cells.str.strip().str.strip("\0")
    else:
        texts = pd.Index([spell(cell) for cell in cells.tolist()], dtype="str")
    blanks = texts.isin(blank)
    if not blanks.any() and texts.equals(cells):
        return codes, texts
    merged, texts = pd.factorize(texts.where(~blanks))
    return np.append(merged, -1)[codes], texts


def is_empty(column: "pd.Series[Any]") -> BoolArray:
    """Whether each cell is null, or nothing but spaces."""
    empty = column.isna().to_numpy(copy=True)
    if isinstance(column.dtype, pd.StringDtype):
        spaced = np.flatnonzero((column < "!").to_numpy(bool, na_value=False))
        if len(spaced):
            empty[spaced] = column.iloc[spaced].str.strip() == ""
    elif column.dtype == object:
        empty |= np.array([isinstance(c, str) and not c.strip() for c in column], dtype=bool)
    return empty


def _comes_in_runs(column: "pd.Series[Any]") -> bool:
    """Whether cells repeat the one above, as identifiers do. Comparing is faster than hashing."""
    head = column.array[:1000]
    if len(head) < 1000 or column.hasnans:
        return False
    return bool(np.count_nonzero(head[1:] == head[:-1]) > 700)


def _spaced(column: "pd.Series[Any]") -> list[Any]:
    """Evenly spaced cells, without the nulls. Picking them singly avoids copying the column."""
    cells, step = column.array, max(1, len(column) // SAMPLE)
    picked = (cells[at] for at in range(0, len(cells), step | 1))
    return [cell for cell in picked if pd.isna(cell) is not True]
