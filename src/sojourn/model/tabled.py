"""Pieces that a kernel sees as tables of numbers, and differentiates for each patient."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.model.newton import newton_step
from sojourn.model.parameter import Parameter
from sojourn.model.piece import Piece
from sojourn.model.priors import Penalty
from sojourn.parameters import Params, Statistics

# Central differences of smooth tables are then good to about ten figures.
DIFFERENCE = 1e-5
# An outer product of few patients' scores is singular, so it is shrunk towards its diagonal,
# which counts for so many patients for each parameter.
DAMPING = 1.0


def scoring_step(
    score: FloatArray, information: FloatArray, precision: FloatArray, patients: FloatArray
) -> FloatArray:
    """Newton's step under the outer product of patients' scores (Berndt, Hall, Hall, Hausman)."""
    share = DAMPING * len(score) / patients
    shrunk = (information + share * np.diag(1 + np.diag(information))) / (1 + share)
    return newton_step(score, shrunk, precision)


@dataclass(frozen=True, eq=False, kw_only=True)
class Tabled(Piece):
    """Its statistics are the `score` and `information` in its packed vector, from `patients`."""

    @abstractmethod
    def tables(self, params: Params) -> Sequence[FloatArray]:
        """What the kernel needs, for one set of parameters or a stack."""

    def shrunk(self, parameter: Parameter, statement: str) -> Parameter:
        """The parameter with its prior applied in `fit` too, unless priors are off."""
        assert isinstance(parameter.prior, Penalty)
        if not (self.priors and len(parameter.cells)):
            return parameter
        return replace(parameter, penalty=parameter.prior, statement=statement)

    def patient_scores(self, params: Params, by_tables: Sequence[FloatArray]) -> FloatArray:
        """(patients, size), from each patient's derivatives in the cells of the `tables`."""
        steps = DIFFERENCE * np.eye(self.size)
        tables = self.tables(self.unpack(self.pack(params) + np.vstack([steps, -steps])))
        scores = np.zeros((len(by_tables[0]), self.size))
        for table, by_table in zip(tables, by_tables, strict=True):
            above, below = table.reshape(2, self.size, -1)
            scores += by_table.reshape(len(scores), -1) @ (above - below).T
        return scores / (2 * DIFFERENCE)

    def score(self, params: Params, statistics: Statistics) -> FloatArray:
        return statistics["score"]

    def update(self, params: Params, statistics: Statistics) -> Params:
        gradient, precision = self.penalty_moments(params)
        score, information = statistics["score"] + gradient, statistics["information"]
        step = scoring_step(score, information, precision, statistics["patients"])
        return self.unpack(self.pack(params) + step)
