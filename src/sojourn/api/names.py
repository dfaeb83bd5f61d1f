"""Everything that `import sojourn` offers."""

from sojourn.analysis.comparison.change import Change
from sojourn.analysis.convergence import diagnostics
from sojourn.api.assessment import Assessment, assess
from sojourn.api.backtest import backtest
from sojourn.api.change import change
from sojourn.api.fit import Fit, load
from sojourn.api.model import HMM
from sojourn.api.population import population
from sojourn.api.select import select
from sojourn.api.study import Study, study
from sojourn.api.trial import Trial, trial
from sojourn.clinical.examples import example_cohort, example_diary
from sojourn.clinical.freeze import read_freeze
from sojourn.clinical.levodopa import levodopa_equivalent
from sojourn.clinical.ppmi import read_ppmi
from sojourn.clinical.simulator import simulate_parkinsons
from sojourn.clinical.subtype import forecast_subtype
from sojourn.clinical.updrs import subscores, subtype
from sojourn.data.cohort import Cohort
from sojourn.data.diary.read import read_diary
from sojourn.data.visits.read import read
from sojourn.errors import DataError, FitWarning, ModelError
from sojourn.inference.partitions import Partitions, read_partitions
from sojourn.model.chains.continuous import ContinuousTime
from sojourn.model.chains.markov import Markov
from sojourn.model.chains.semi_markov import SemiMarkov
from sojourn.model.families.counts.options import NegativeBinomial, Poisson
from sojourn.model.families.counts.priors import GammaRates, LogNormalRates
from sojourn.model.families.gaussian.options import Gaussian
from sojourn.model.families.items.options import Categorical, Ordinal
from sojourn.model.families.observed import Observed
from sojourn.model.families.student import StudentT
from sojourn.model.families.warped.options import Course
from sojourn.model.hazards import Hazards
from sojourn.model.priors import Cauchy

__all__ = [
    "HMM",
    "Assessment",
    "Categorical",
    "Cauchy",
    "Change",
    "Cohort",
    "ContinuousTime",
    "Course",
    "DataError",
    "Fit",
    "FitWarning",
    "GammaRates",
    "Gaussian",
    "Hazards",
    "LogNormalRates",
    "Markov",
    "ModelError",
    "NegativeBinomial",
    "Observed",
    "Ordinal",
    "Partitions",
    "Poisson",
    "SemiMarkov",
    "StudentT",
    "Study",
    "Trial",
    "assess",
    "backtest",
    "change",
    "diagnostics",
    "example_cohort",
    "example_diary",
    "forecast_subtype",
    "levodopa_equivalent",
    "load",
    "population",
    "read",
    "read_diary",
    "read_freeze",
    "read_partitions",
    "read_ppmi",
    "select",
    "simulate_parkinsons",
    "study",
    "subscores",
    "subtype",
    "trial",
]
