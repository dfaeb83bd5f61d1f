"""Random diaries and cohorts, written in random forms, read back as the same Cohort."""

import csv
import io
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import openpyxl
import pandas as pd
from hypothesis import assume, given
from hypothesis import strategies as st

from sojourn.data.diary.read import read_diary
from sojourn.data.visits.read import read
from sojourn.errors import DataError
from tests.data.files import assert_same, nan, write

SPELLINGS = {"%Y-%m-%d": None, "%d %b %Y": None, "%d.%m.%Y": "dmy", "%m/%d/%y": "mdy"}
IDS = st.lists(
    st.sampled_from(["007", "7", "10", "NA", "P 2", "a,b", 'say "x"', "Zoë", "x;y", "1.50"]),
    min_size=1,
    max_size=4,
    unique=True,
)


@dataclass
class Form:
    excel: bool
    separator: str
    comma: bool
    encoding: str
    line_end: str
    quoting: int
    spelling: str
    blank: str
    title: list
    totals: bool
    random: object

    def arrange(self, header, rows):
        order = self.random.sample(range(len(header)), len(header))
        body = [[row[at] for at in order] for row in self.random.sample(rows, len(rows))]
        body.insert(self.random.randint(0, len(body)), [])
        foot = [["Total" if header[at] == "date" else 99.0 for at in order]]
        return [*self.title, [header[at] for at in order], *body, *foot * self.totals]

    def typed(self, cell):
        if isinstance(cell, date):
            return cell.strftime(self.spelling)
        if isinstance(cell, float):
            return self.blank if cell != cell else f"{cell:g}".replace(".", ".,"[self.comma])
        return cell

    def save(self, folder, header, rows):
        lines = self.arrange(header, rows)
        if self.excel:
            book = openpyxl.Workbook()
            for line in lines:
                book.active.append([cell if cell == cell else None for cell in line])
            book.save(folder / "table.xlsx")
            return folder / "table.xlsx"
        text = io.StringIO()
        dialect = {"delimiter": self.separator, "quoting": self.quoting}
        writer = csv.writer(text, lineterminator=self.line_end, **dialect)
        writer.writerows([self.typed(cell) for cell in line] for line in lines)
        return write(folder, text.getvalue(), encoding=self.encoding)


FORMS = st.builds(
    Form,
    excel=st.sampled_from([False, False, True]),
    separator=st.sampled_from(",;\t|"),
    comma=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    spelling=st.sampled_from(list(SPELLINGS)),
    blank=st.sampled_from(["", "NA", " "]),
    title=st.sampled_from([[], [["Ward 9"], []], [["Exported:", date(2026, 5, 1)]]]),
    totals=st.booleans(),
    random=st.randoms(use_true_random=True),
)


@st.composite
def weekly_rows(draw, values):
    """Every week of every patient, and the rows left once some inner weeks are not listed."""
    every, listed = [], []
    for patient in draw(IDS):
        first = draw(st.dates(date(2024, 1, 1), date(2026, 1, 1)))
        cells = draw(st.lists(values, min_size=5, max_size=8))
        dropped = draw(st.sampled_from([None, 3]))
        for week, row in enumerate(cells):
            key = [patient, first + timedelta(weeks=week)]
            every.append([*key, *([nan] * len(row) if week == dropped else row)])
            listed += [every[-1]] * (week != dropped)
    return every, listed


def assert_reads_back(reader, folder, form, header, every, listed):
    assume(not np.isnan([row[2:] for row in listed]).all(axis=0).any())
    cohort = reader(form.save(folder, header, listed), date_order=SPELLINGS[form.spelling])
    assert_same(cohort, reader(pd.DataFrame(listed, columns=header)))
    found = cohort.to_frame().assign(date=cohort.times.astype("datetime64[D]").tolist())
    np.testing.assert_equal(sorted(found[header].to_numpy().tolist()), sorted(every))


@given(weekly_rows(st.tuples(st.just(nan) | st.integers(0, 2000).map(float))), FORMS)
def test_diaries(tmp_path_factory, rows, form):
    def reader(source, **options):
        return read_diary(source, absent="missing", **options)

    header = ["patient", "date", "seizures"]
    assert_reads_back(reader, tmp_path_factory.getbasetemp(), form, header, *rows)


SCORE = st.just(nan) | st.integers(-9999, 9999).map(lambda hundredths: hundredths / 100)


@given(weekly_rows(st.tuples(SCORE, SCORE)), FORMS)
def test_cohorts(tmp_path_factory, rows, form):
    def reader(source, **options):
        return read(source, id="patient", time="date", outcomes=["gait", "mood"], **options)

    header = ["patient", "date", "gait", "mood"]
    assert_reads_back(reader, tmp_path_factory.getbasetemp(), form, header, *rows)


CELLS = ["", " ", "0", "3", "-1", "2.5", "1,200", "1e400", "x", '"', "Total", "2026-03-02"]
CELLS += ["9/3/26", "2026-03-31 10:00", "0001-01-01", "Tonic", "99999999999999999999"]
NAMES = ["date", "day", "seizures", "patient", "type", "week 1", "week 2", "", "exposure", "x"]


@given(
    st.lists(st.sampled_from(NAMES), min_size=1, max_size=3, unique=True),
    st.lists(st.lists(st.sampled_from(CELLS), min_size=3, max_size=3), max_size=4),
    st.sampled_from([None, "day", "month"]),
)
def test_nonsense_is_read_or_refused_but_never_crashes(tmp_path_factory, names, rows, period):
    text = "\n".join(",".join(row[: len(names)]) for row in [names, *rows])
    path = write(tmp_path_factory.getbasetemp(), text)
    for reader, options in (read_diary, {"period": period}), (read, {"time": names[0] or None}):
        with suppress(DataError):
            cohort = reader(path, **options)
            assert len(cohort.to_frame()) == cohort.ends[-1]
            assert (cohort.exposure > 0).all()
