"""A clinic's model of its patients."""

from sojourn.analysis.clinic.population import FEWEST_PATIENTS, fit_population
from sojourn.api.fit import Fit, as_cohort
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.parallel import Client, workers


def population(
    diaries: Cohort, *, seed: int = 0, jobs: int | None = None, client: Client = None
) -> Fit:
    """How seizure rates differ between a clinic's patients, for `assess(population=)`.

    It can be saved, and holds nothing about any one patient.

    Args:
        diaries: From `read_diary`.
        seed: Decides every random draw.
        jobs: How many cores to use. By default all. The result is the same.
        client: A Dask client, or a scheduler's address, to run the tasks on.
    """
    with workers(jobs, client):
        estimate = fit_population(as_cohort(diaries), seed)
    if estimate is None:
        raise DataError(
            f"A clinic's model needs {FEWEST_PATIENTS} diaries or more, with some seizures among "
            "them and no exposure column.",
            code="no-population",
        )
    return Fit(estimate)
