"""Items laid out as cells: each distinct item, category and value of the terms, once."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from sojourn.arrays import FloatArray, IntArray


class Cells(NamedTuple):
    """Answers to items. `design` is 1 and the standardised terms; `offset` moves the predictors."""

    item: IntArray
    category: IntArray
    design: FloatArray
    offset: FloatArray


class ItemRows(NamedTuple):
    """The distinct rows of a cohort.

    Attributes:
        design: (lines, 1 + terms).
        answers: (lines, cells), 1 where a line holds a cell.
        stored: For each item, the value that stands for each category in the cohort.
        offset: (lines, items, width), where latents move the items.
    """

    codes: IntArray
    design: FloatArray
    cells: Cells
    answers: sparse.csr_array
    stored: tuple[FloatArray, ...]
    offset: FloatArray | None = None

    @property
    def line(self) -> IntArray:
        """Each cell's line, once every line has cells of its own."""
        return np.arange(len(self.design)).repeat(np.diff(self.answers.indptr))

    def shifted(self, index: IntArray, offset: FloatArray) -> "ItemRows":
        """The rows at `index`, each with a line and cells of its own, at this `offset`."""
        lines = self.codes[index]
        held = self.answers[lines]
        cell, line = held.indices, np.arange(len(index)).repeat(np.diff(held.indptr))
        item, design = self.cells.item[cell], self.design.take(lines, axis=0)
        cells = Cells(item, self.cells.category[cell], design.take(line, 0), offset[line, item])
        own = held.data, np.arange(len(cell)), held.indptr
        answers = sparse.csr_array(own, (len(index), len(cell)))
        return ItemRows(np.arange(len(index)), design, cells, answers, self.stored, offset)


def gather(
    places: IntArray, design: FloatArray, pattern: IntArray
) -> tuple[Cells, sparse.csr_array]:
    """The cells of (lines, items) categories, shared by lines with the same `pattern`."""
    seen = places >= 0
    line, item = np.nonzero(seen)
    category = places[seen]
    key = (pattern[line] * places.shape[1] + item) * (category.max(initial=0) + 1) + category
    cell, distinct = pd.factorize(key)
    chosen = np.empty(len(distinct), np.int64)
    chosen[cell] = np.arange(len(cell))
    starts = np.concatenate([[0], np.cumsum(seen.sum(axis=1))])
    answers = sparse.csr_array((np.ones(len(cell)), cell, starts), (len(places), len(chosen)))
    cells = Cells(item[chosen], category[chosen], design[line[chosen]], np.zeros((len(chosen), 1)))
    return cells, answers
