"""How well a model accounts for each patient."""

import numpy as np
import pandas as pd

from sojourn.analysis.patients import by_block
from sojourn.data.cohort import Cohort
from sojourn.inference.beliefs import marginal_log_likelihood
from sojourn.model.estimate import Estimate


def score(estimate: Estimate, data: Cohort) -> pd.DataFrame:
    """Each patient's marginal `log_likelihood` and its Monte Carlo `error`, by identifier."""
    parts = by_block(marginal_log_likelihood, estimate, estimate.model.followed(data), "Scoring")
    value, error = (np.concatenate(part) for part in zip(*parts, strict=True))
    index = pd.Index(data.ids, name=data.id_name)
    return pd.DataFrame({"log_likelihood": value, "error": error}, index=index)
