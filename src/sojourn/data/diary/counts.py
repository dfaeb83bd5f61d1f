"""How many seizures each row of a diary stands for."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cells.codes import likely_codes
from sojourn.data.cells.table import Table, labels
from sojourn.data.diary import entries
from sojourn.data.diary.roles import Roles
from sojourn.data.limits import MAX_COUNT
from sojourn.data.visits.columns import measurements, refuse_total
from sojourn.data.visits.records import Records
from sojourn.errors import DataError
from sojourn.wording import Message, Option, listed


@dataclass(frozen=True, eq=False)
class Counts:
    """By row of the table: the `total` that is counted (NaN if blank), and its parts."""

    total: FloatArray
    types: dict[str, FloatArray] = field(default_factory=dict)
    left_out: dict[str, FloatArray] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, roles: Roles, codes: list[str]) -> Self:
        """The sum of the count columns, or 1 for each row of a log that has none."""
        columns = {name: _column(table, name, codes, roles.log) for name in roles.counts}
        total = sum(columns.values(), np.zeros(len(table))) if columns else np.ones(len(table))
        if np.isnan(total).all():
            raise DataError(f"No row has a count in {listed(roles.counts)}. Check the export.")
        if roles.id is None and roles.time is None:
            refuse_total(table, roles.counts[0], total)
        if len(columns) > 1 and (whole := next(filter(entries.is_total, columns), None)):
            raise DataError(
                "{column:shown} is a total, so adding its parts to it would count them twice. "
                "Give {option} alone.",
                code="total-and-parts",
                column=whole,
                option=Option("count", whole),
            )
        typed = len(columns) > 1 or any(map(entries.names_a_type, columns))
        others = _other_types(table, roles, codes) if columns else {}
        if typed:
            return cls(total, columns, {name: _settled(own) for name, own in others.items()})
        is_their_sum = np.array_equal(sum(others.values()), total, equal_nan=True)
        return cls(total, others if is_their_sum else {})

    def net_of_parts(self, records: Records, name: str | None, wanted: BoolArray) -> Self:
        """With each row of type "Total" cut to what the other rows of its time leave over."""
        if name is None:
            return self
        table = records.table
        codes, kinds = labels(table, name)
        if not any(totals := [*map(entries.is_total, kinds), False]):
            return self
        sums = wanted & np.array(totals)[codes]
        if not sums.any() or not (wanted & ~sums).any():
            return self
        time = [records.patient, records.ticks]
        parts = pd.Series(np.where(wanted & ~sums, self.total, 0)).groupby(time).transform("sum")
        rest = np.where(sums, self.total - parts.to_numpy(), self.total)
        problem = Message(
            "but the types at that time add up to more. Correct it, or say which rows to count "
            "with {--types}."
        )
        table.refuse(name, rest < 0, problem, "total-below-parts")
        known = pd.Series(sums & ~np.isnan(rest)).groupby(time).transform("any").to_numpy()
        table.notes.append("The rows of totals were not added to their parts.")
        return replace(self, total=np.where(known | sums, np.nan_to_num(rest), rest))

    def chosen(self, wanted: BoolArray, kinds: dict[str, BoolArray]) -> Self:
        """With only the `wanted` rows counted, and split by these `kinds` of row if any."""

        def within(rows: BoolArray, counts: FloatArray = self.total) -> FloatArray:
            return counts if rows.all() else np.where(rows, counts, 0)

        types = {name: within(own) for name, rows in kinds.items() if (own := rows & wanted).any()}
        if "other" in types and not np.nansum(types["other"]):
            del types["other"]
        rest = {
            name: within(own, _settled(np.where(own, self.total, np.nan)))
            for name, rows in kinds.items()
            if (own := rows & ~wanted).any()
        }
        return replace(
            self,
            total=within(wanted),
            types=types or {name: within(wanted, own) for name, own in self.types.items()},
            left_out=self.left_out | {n: own for n, own in rest.items() if entries.names_a_type(n)},
        )

    def merged(self, index: IntArray, firsts: IntArray) -> Self:
        """With each run of the rows at `index` added into its first. Runs start at `firsts`."""

        def added(counts: FloatArray) -> FloatArray:
            sums = counts.copy()
            sums[index[firsts]] = np.add.reduceat(counts[index], firsts)
            return sums

        return replace(
            self,
            total=added(self.total),
            types={name: added(own) for name, own in self.types.items()},
            left_out={name: added(own) for name, own in self.left_out.items()},
        )


def _column(table: Table, name: str, codes: list[str], log: bool) -> FloatArray:
    values = measurements(table, name, codes)
    if found := likely_codes(values, codes):
        given = ",".join([*codes, *map(str, found)])
        problem = Message(
            "which recurs and looks like a code. Give {unknown} if it stands for a count that is "
            "not known, or {real} if it is a real count.",
            unknown=Option("missing", given),
            real=Option("missing", ",".join([*codes, "NA"])),
        )
        table.refuse(name, np.isin(values, found), problem, "missing-code")
    wrong = (values < 0) | (values > np.floor(values))
    table.refuse(name, wrong, "but a count is a whole number, 0 or more. Correct it.")
    table.refuse(name, values > MAX_COUNT, f"past the limit of {MAX_COUNT:,}. Correct it.")
    if log:
        table.refuse(name, np.isnan(values), "but each entry of a log needs its count.")
    return values


def _settled(counts: FloatArray) -> FloatArray:
    """A type that is never given as 0 is filled in only when it occurs. Other blanks are gaps."""
    return counts if (counts == 0).any() else np.nan_to_num(counts)


def _other_types(table: Table, roles: Roles, codes: list[str]) -> dict[str, FloatArray]:
    """The columns that count a type of seizure, and that were not chosen."""
    found = {}
    for name in table.names:
        if name not in roles.taken and entries.names_a_type(name):
            with suppress(DataError):  # they hold something other than counts
                found[name] = _column(table, name, codes, roles.log)
    return found
