"""Format 2: each kind of record, the class that holds it today, and its stored fields.

The strings are the file format, and the classes are free to change. A renamed attribute goes in
`renamed` and a new one in `defaults`. Any other change to a released record needs a new format.
"""

from sojourn.data.clock import Clock
from sojourn.data.deaths import Deaths
from sojourn.model.chains.continuous import ContinuousTime
from sojourn.model.chains.driven import DrivenChain
from sojourn.model.chains.effects import Effects
from sojourn.model.chains.intensities import ContinuousChain
from sojourn.model.chains.markov import Markov, MarkovChain
from sojourn.model.chains.semi_markov import SemiMarkov, SemiMarkovChain
from sojourn.model.estimate import Estimate
from sojourn.model.families.counts.drift import Drift
from sojourn.model.families.counts.emission import CountEmission
from sojourn.model.families.counts.options import NegativeBinomial, Poisson
from sojourn.model.families.counts.priors import GammaRates, LogNormalRates
from sojourn.model.families.counts.shiftable import ShiftableCounts
from sojourn.model.families.gaussian.emission import GaussianEmission
from sojourn.model.families.gaussian.options import Gaussian
from sojourn.model.families.gaussian.priors import Priors
from sojourn.model.families.gaussian.scales import Scales
from sojourn.model.families.gaussian.structure import Structure
from sojourn.model.families.items.categorical import CategoricalEmission
from sojourn.model.families.items.options import Categorical, Ordinal
from sojourn.model.families.items.ordinal import OrdinalEmission
from sojourn.model.families.items.scale import Scale
from sojourn.model.families.mixed import Mixed
from sojourn.model.families.mortal import Mortal
from sojourn.model.families.observed import Observed, ObservedStates
from sojourn.model.families.offsets import Offsets
from sojourn.model.families.predictors import Predictors
from sojourn.model.families.product import Product
from sojourn.model.model import Description, Model
from sojourn.registry import register
from sojourn.terms.design import Terms
from sojourn.terms.factor import Factor
from sojourn.terms.population import Population

register("clock", Clock, "name step unit dated")
register("deaths", Deaths, "living codes alive_code")
register(
    "estimate",
    Estimate,
    "model method uncertainty weights log_likelihood observations occupancy iterations "
    "converged seed extras notes",
    defaults={"ensemble": (), "facts": {}},
    apart="point draws",
)
register("description", Description, "states emission transitions")
register(
    "model",
    Model,
    "description emission transition clock levels id_name exposure_name known_state_name labelled",
)
register(
    "terms",
    Terms,
    "names variables centre scale formula role factors products",
    defaults={"population": None},
)
register("population", Population, "values shares pace spread")
register("factor", Factor, "text levels knots")
register(
    "continuous time",
    ContinuousTime,
    "progressive allowed by equal only death death_code alive_code first_state",
)
register("driven chain", DrivenChain, "states effects entry")
register("move effects", Effects, "allowed terms slots typical")
register("continuous chain", ContinuousChain, "states effects entry dying clock")
register("markov", Markov, "progressive allowed by equal only")
register("markov chain", MarkovChain, "states allowed")
register("semi-markov", SemiMarkov, "progressive allowed by equal only memory")
register("semi-markov chain", SemiMarkovChain, "states effects entry memory variety")
register("drift", Drift, "kind origin dated periods every scale")
register(
    "count emission",
    CountEmission,
    "states outcomes dispersed inflated shared by_state drift prior effect_sd ceiling",
)
register(
    "poisson",
    Poisson,
    "personal personal_states prior drift shared by_state zero_inflated effect_sd drift_scale "
    "drift_every",
)
register(
    "negative binomial",
    NegativeBinomial,
    "personal personal_states prior drift shared by_state zero_inflated effect_sd drift_scale "
    "drift_every",
)
register("log-normal rates", LogNormalRates, "precision lower upper median remission")
register("gamma rates", GammaRates, "")
register(
    "shiftable counts",
    ShiftableCounts,
    "states outcomes dispersed inflated shared by_state drift prior effect_sd ceiling",
)
register("gaussian emission", GaussianEmission, "states outcomes structure priors")
register(
    "gaussian",
    Gaussian,
    "covariance by_state shared personal personal_states personal_mean personal_sd effect_sd "
    "mean_sd shrinkage",
)
register("gaussian priors", Priors, "penalty shrinkage fixed_sd common_sd relevance")
register("gaussian scales", Scales, "centre scale floor")
register(
    "gaussian structure",
    Structure,
    "outcomes scales offset_states covariance by_state shared personal traits",
)
register("categorical emission", CategoricalEmission, "states outcomes scales terms")
register("categorical", Categorical, "categories shared by_state")
register("ordinal", Ordinal, "personal personal_states categories shared by_state")
register("ordinal emission", OrdinalEmission, "states outcomes scales terms")
register("item scale", Scale, "categories spread")
register("mixed", Mixed, "groups")
register("mortal emission", Mortal, "states outcomes living deaths")
register("observed", Observed, "misclassified exact censored")
register("observed states", ObservedStates, "states outcomes support exact censored entry")
register("personal offsets", Offsets, "states outcomes base terms mask")
register("predictors", Predictors, "shared by_state")
register("product emission", Product, "states outcomes parts sizes")
