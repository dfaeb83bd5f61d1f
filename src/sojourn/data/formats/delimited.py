"""CSV and its relatives."""

import csv
import io
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import charset_normalizer
import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from sojourn.data.cells.table import Table
from sojourn.data.formats.header import HEAD, find_header, too_long, under_header
from sojourn.data.formats.upload import File
from sojourn.data.limits import MAX_ROWS, check_shape
from sojourn.errors import DataError
from sojourn.wording import Message, shown

SEPARATORS = ",;\t|"
SNIFFED, BLOCK = 20_000, 1 << 22  # bytes
# In order of preference. Left to choose freely, the detector garbles short UTF-8 tables.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_utf8(path: File, encoding: str | None) -> tuple[bytes, list[str]]:
    """A file's text as UTF-8, and a note if its own encoding had to be assumed."""
    data = path.read_bytes()
    if encoding is not None:
        try:
            return data.decode(encoding).removeprefix("\ufeff").encode(), []
        except LookupError:
            problem = f"{shown(encoding)} is no encoding"
        except UnicodeError:
            problem = f"{path.name} is not {encoding} text"
        raise DataError(
            "{problem}. Correct {--encoding}, or leave it out.", code="encoding", problem=problem
        )
    # With no threshold, unusual text such as emoji is not mistaken for a wrong encoding.
    matches = charset_normalizer.from_bytes(
        data[:SNIFFED] if data.isascii() else data,
        cp_isolation=ENCODINGS,
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    match = min(matches, key=lambda each: each.encoding == "cp1252", default=None)
    if match is None:
        raise DataError(
            "{file} is not readable text. Give it the ending of its real format (such as .xlsx), "
            "unpack it, or name its encoding with {--encoding}.",
            code="encoding",
            file=path.name,
        )
    note = Message(
        "The text was taken as Western European. If letters are wrong, give {--encoding}."
    )
    plain = match.encoding == "utf_8" and not match.bom
    return data if plain else data.decode(match.encoding).removeprefix("\ufeff").encode(), [
        note
    ] if match.encoding == "cp1252" else []


def read_delimited(path: File, encoding: str | None) -> Table:
    """The table in a text file, every cell as text."""
    data, notes = read_utf8(path, encoding)
    separator = _separator(data[:SNIFFED].decode(errors="ignore").replace("\0", ""))
    head = list(islice(_records(data, separator), HEAD))
    at = find_header(head)
    width = len(head[at])
    if len(data) > 2 * MAX_ROWS:  # a smaller file cannot have too many
        check_shape(_lines(data) - at - 1, width)
    body = _parse_tidy(data, separator, at + 1, width)
    if body is None:
        body = _parse_ragged(data, separator, at + 1, width)
    check_shape(*body.shape)
    table = under_header(head[at], body, at)
    return replace(table, notes=notes + table.notes, comma_locale=separator == ";")


def _lines(data: bytes) -> int:
    blocks = np.array_split(np.frombuffer(data, np.uint8), len(data) // BLOCK + 1)
    feeds = sum(np.count_nonzero(block == ord("\n")) for block in blocks)
    return int(feeds or data.count(b"\r")) + (not data.endswith((b"\n", b"\r")))


def _separator(text: str) -> str:
    if declared := re.match(rf"sep=([{SEPARATORS}])", text):
        return declared[1]
    sample = "\n".join([line for line in text.splitlines() if line.strip()][:HEAD])
    present = [mark for mark in SEPARATORS if mark in sample]
    if len(present) < 2:
        return present[0] if present else ","
    dialect = clevercsv.Detector().detect(sample, delimiters=present)
    return str(dialect.delimiter or ",") if dialect else ","


def _records(data: bytes, separator: str, strict: bool = False) -> Iterator[list[str]]:
    stream = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    row = 1
    try:
        for record in csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=strict):
            yield record
            row += 1
    except csv.Error:
        raise DataError(
            f"Row {row} opens a quotation mark that is never closed, or holds a cell of "
            "enormous length. Close or remove the mark."
        ) from None


def _parse_tidy(data: bytes, separator: str, skip: int, width: int) -> pd.DataFrame | None:
    """The fast way, for files whose every row is as wide as the header."""
    quoted = b'"' in data
    if quoted and f'{separator} "'.encode() in data:
        return None
    names = [str(place) for place in range(width)]
    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=skip, block_size=BLOCK),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                check_utf8=False,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if quoted and len(cells) != _lines(data) - skip:
        return None
    return pd.DataFrame(cells.to_pandas())


def _parse_ragged(data: bytes, separator: str, skip: int, width: int) -> pd.DataFrame:
    """The general way: short rows end in blanks, and a quoted cell may span lines."""
    lines = _lines(data)
    check_shape(lines - skip, width)
    records = list(_records(data, separator))
    if len(records) < lines:  # a stray quotation mark would swallow the rows after it
        records = list(_records(data, separator, strict=True))
    for row, record in enumerate(records[skip:], skip + 1):
        if "".join(record[width:]).strip():
            raise too_long(row, len(record), width)
        record[width:] = [""] * (width - len(record))
    return pd.DataFrame(records[skip:], columns=range(width), dtype="str")
