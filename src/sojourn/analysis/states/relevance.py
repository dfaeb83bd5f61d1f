"""Which outcomes each term touches."""

from itertools import product

import pandas as pd

from sojourn.errors import ModelError
from sojourn.model.estimate import Estimate

COLUMNS = ("effect_sd", "log_bayes_factor", "probability")


def relevance(estimate: Estimate) -> pd.DataFrame:
    """By outcome and term: the learned prior sd, and the evidence for any effect at all."""
    if COLUMNS[0] not in estimate.extras:
        raise ModelError('Relevance needs a model fitted with Gaussian(effect_sd="relevance").')
    emission = estimate.model.gaussian
    cells = product(emission.outcomes, emission.predictor.names)
    table = pd.DataFrame(cells, columns=["outcome", "term"])
    return table.assign(**{name: estimate.extras[name].ravel() for name in COLUMNS})
