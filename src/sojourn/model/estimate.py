"""What every engine returns."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.model.model import Model
from sojourn.parameters import Params, systematic

Method: TypeAlias = Literal["given", "EM", "variational", "quadrature", "Kalman filter", "MCMC"]
Uncertainty: TypeAlias = Literal[
    "posterior", "parametric bootstrap", "patient bootstrap", "observed information"
]


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimate:
    """A model with one set of parameters, and perhaps many more that express its uncertainty.

    Attributes:
        point: The optimum, the posterior median, or the values given.
        draws: Each parameter with leading axes (chain, draw), from the source in `uncertainty`.
        weights: (chain, draw), summing to 1, where the draws do not count equally.
        log_likelihood: At `point`; for a variational fit, the bound on it. NaN if not worked out.
        observations: The rows with an outcome that were fitted.
        occupancy: How many of those are expected in each state.
        extras: An engine's further results, none of them about any one patient.
        notes: What the user should know before relying on it, as sentences.
        ensemble: Further estimates, each after its weight, where a forecast weighs several
            models. They are saved and loaded with this one, draws and all.
        risks: Where visits follow events, the joint fit of the events and the visits before them.
        facts: A few plain values (numbers, text, tuples, arrays) to be saved with it, such as
            the settings that such a forecast needs. Never a patient's rows.
    """

    model: Model
    point: Params
    method: Method
    draws: Params | None = None
    uncertainty: Uncertainty | None = None
    weights: FloatArray | None = None
    log_likelihood: float = np.nan
    observations: int = 0
    occupancy: FloatArray | None = None
    iterations: int = 0
    converged: bool = True
    seed: int | None = None
    extras: dict[str, FloatArray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    ensemble: tuple[tuple[float, "Estimate"], ...] = ()
    risks: "Estimate | None" = None
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def with_hazards(self) -> "Estimate | None":
        """The estimate that risks come from, if any."""
        return self if self.model.hazards else self.risks

    @property
    def holders(self) -> dict[str, "Estimate"]:
        """For each parameter, the estimate that holds it: this one, or for hazards its `risks`."""
        own = dict.fromkeys(self.model.layout, self)
        return (
            own | {x: self.risks for x in self.risks.model.layout if x not in own}
            if self.risks
            else own
        )

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * self.model.free_parameters + self._deviance

    @property
    def _deviance(self) -> float:
        """With any weights scaled to a mean of 1, so that their unit does not choose a model."""
        return -2 * self.log_likelihood / (self.model.mean_weight or 1.0)

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, counting rows with an outcome."""
        penalty = float(np.log(self.observations or np.nan))
        return penalty * self.model.free_parameters + self._deviance

    @property
    def unsupported(self) -> tuple[int, ...]:
        """The states, counted from 1, with too few rows to say what they are or how they end."""
        if self.occupancy is None or self.model.states == 1:
            return ()
        return tuple(
            int(state) + 1 for state in np.flatnonzero(self.occupancy[: self.model.living] < 1.5)
        )

    @property
    def cautions(self) -> tuple[str, ...]:
        """The notes, and a sentence for each unsupported state."""
        return self.notes + tuple(
            f"State {state} is unsupported: it holds at most about one row. Try fewer states."
            for state in self.unsupported
        )

    @property
    def title(self) -> str:
        """The model and its fit, in a line."""
        description = self.model.description
        pieces = f"{type(description.emission).__name__}, {type(description.transitions).__name__}"
        title = f"{description.states}-state HMM ({pieces})"
        if self.method == "given":
            return f"{title} at given parameters"
        if np.isnan(self.log_likelihood):
            return f"{title} by {self.method}"
        return f"{title} by {self.method}: log-likelihood {self.log_likelihood:.4f}"

    def sets(self, limit: int | None = None) -> tuple[Params, FloatArray]:
        """At most `limit` evenly spaced draws along one axis, or the point alone, with weights."""
        if self.draws is None:
            return {name: value[None] for name, value in self.point.items()}, np.ones(1)
        flat = {name: value.reshape(-1, *value.shape[2:]) for name, value in self.draws.items()}
        count = len(next(iter(flat.values())))
        weights = np.full(count, 1 / count) if self.weights is None else self.weights.ravel()
        if limit is None or count <= limit:
            return flat, weights
        chosen = systematic(weights, limit)
        return {name: value[chosen] for name, value in flat.items()}, np.full(limit, 1 / limit)
