"""Format 2: each kind of record, the class that holds it today, and its stored fields.

The strings are the file format, and the classes are free to change. A renamed attribute goes in
`renamed` and a new one in `defaults`. Any other change to a released record needs a new format.
"""

from typing import Any

from sojourn.data.clock import Clock
from sojourn.data.deaths import Deaths
from sojourn.model.chains.continuous import ContinuousTime
from sojourn.model.chains.driven import MultinomialLogitChain
from sojourn.model.chains.effects import Effects
from sojourn.model.chains.intensities import ContinuousChain
from sojourn.model.chains.markov import Markov, MarkovChain
from sojourn.model.chains.personal import MoveEffects
from sojourn.model.chains.semi_markov import SemiMarkov, SemiMarkovChain
from sojourn.model.estimate import Estimate
from sojourn.model.families.counts.emission import CountEmission
from sojourn.model.families.counts.options import NegativeBinomial, Poisson
from sojourn.model.families.counts.priors import GammaRates, LogNormalRates
from sojourn.model.families.gaussian.emission import GaussianEmission
from sojourn.model.families.gaussian.options import Gaussian
from sojourn.model.families.gaussian.scales import Scales
from sojourn.model.families.items.categorical import CategoricalEmission
from sojourn.model.families.items.options import Categorical, Ordinal
from sojourn.model.families.items.ordinal import OrdinalEmission
from sojourn.model.families.items.scale import Scale
from sojourn.model.families.mixed import Mixed
from sojourn.model.families.observed import Observed
from sojourn.model.families.product import Product
from sojourn.model.families.readings import ObservedStates
from sojourn.model.latents.drift import Drift
from sojourn.model.latents.personal import PersonalEffects
from sojourn.model.model import Description, Model
from sojourn.model.predictor import Predictor
from sojourn.model.priors import Cauchy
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
    defaults={"ensemble": (), "risks": None, "facts": {}},
    apart="point draws",
)
register(
    "description",
    Description,
    "states emission transitions",
    defaults={"priors": True, "hazards": True, "fixed": None, "equal": None},
)
register(
    "model",
    Model,
    "priors description emission transition latents clock levels id_name exposure_name "
    "known_state_name labelled",
    defaults={"hazards": None, "mean_weight": None},
)
register(
    "terms",
    Terms,
    "names variables centre scale formula role factors products",
    defaults={"population": None},
)
register("population", Population, "values shares pace spread")
register("factor", Factor, "text levels knots")
register("predictor", Predictor, "shared by_state identity")
register("cauchy", Cauchy, "scale")

# What users ask for.
MOVES = "progressive allowed by equal only"
DEATH: dict[str, Any] = {"effect_sd": {}, "death": None, "death_code": None, "alive_code": None}
DEATH["subtypes"] = None
DEATH["first_by"] = None
register("markov", Markov, MOVES, defaults=DEATH | {"personal": None, "lasting": 0.0})
register("semi-markov", SemiMarkov, f"{MOVES} memory", defaults=DEATH)
register(
    "continuous time",
    ContinuousTime,
    f"{MOVES} first_state",
    defaults=DEATH | {"personal": None, "exact": None, "advance": False},
)
TERMS = "shared by_state"
PERSONAL = {
    "personal": None,
    "personal_states": None,
    "personal_mean": None,
    "personal_sd": "outcome",
}
COUNTS = f"{TERMS} prior drift zero_inflated effect_sd drift_scale drift_every"
register("poisson", Poisson, COUNTS, defaults=PERSONAL)
register("negative binomial", NegativeBinomial, COUNTS, defaults=PERSONAL)
register("log-normal rates", LogNormalRates, "precision lower upper median remission")
register("gamma rates", GammaRates, "")
register("gaussian", Gaussian, f"{TERMS} covariance effect_sd mean_sd shrinkage", defaults=PERSONAL)
register("categorical", Categorical, f"{TERMS} categories", defaults=PERSONAL)
register("ordinal", Ordinal, f"{TERMS} categories", defaults=PERSONAL)
register(
    "observed", Observed, "misclassified exact censored", defaults={"by": None, "labels": None}
)
register("mixed", Mixed, "groups")

# The pieces that those were bound to.
CHAIN = "priors states deaths"
PRIORS: dict[str, Any] = {"effect_sd": {}, "first_terms": Terms()}
register("markov chain", MarkovChain, f"{CHAIN} allowed", defaults={"lasting": 0.0})
register("driven chain", MultinomialLogitChain, f"{CHAIN} effects entry", defaults=PRIORS)
register(
    "semi-markov chain", SemiMarkovChain, f"{CHAIN} effects entry memory variety", defaults=PRIORS
)
register(
    "continuous chain",
    ContinuousChain,
    f"{CHAIN} effects entry clock",
    defaults=PRIORS | {"usual": 1.0, "exact": None, "advance": False},
)
register("move effects", Effects, "allowed terms slots typical")
EMISSION = "priors states outcomes"
register(
    "count emission",
    CountEmission,
    f"{EMISSION} dispersed inflated predictor trend prior effect_sd ceiling",
)
register(
    "gaussian emission",
    GaussianEmission,
    f"{EMISSION} scales covariance predictor effect_sd mean_sd shrinkage learned_sd",
)
register("gaussian scales", Scales, "centre scale floor")
register("categorical emission", CategoricalEmission, f"{EMISSION} scales predictor")
register("ordinal emission", OrdinalEmission, f"{EMISSION} scales predictor")
register("item scale", Scale, "categories spread")
register(
    "observed states",
    ObservedStates,
    f"{EMISSION} support exact censored entry",
    defaults={"terms": Terms(), "labels": (), "codes": (), "categories": ()},
)
register("product emission", Product, f"{EMISSION} parts moved")
LATENT, TRAITS = "priors predictors", {"traits": Terms()}
register("drift", Drift, f"{LATENT} kind origin dated periods every scale common")
register("personal effects", PersonalEffects, f"{LATENT} units terms mask sd", defaults=TRAITS)
register("personal moves", MoveEffects, f"{LATENT} units terms mask sd moves", defaults=TRAITS)
