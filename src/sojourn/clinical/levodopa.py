"""The levodopa-equivalent daily dose of a list of drugs."""

import math
import re
from collections.abc import Iterable, Mapping
from numbers import Real

from sojourn.data.options import words
from sojourn.errors import DataError
from sojourn.wording import listed, shown

# Milligrams of levodopa for each milligram of the drug, after Jost and colleagues (2023).
LEVODOPA = {
    "levodopa": 1.0,
    "levodopa dual": 0.85,
    "levodopa cr": 0.75,
    "levodopa gel": 1.11,
    "levodopa inhaled": 0.69,
    "foslevodopa": 0.75,
    "rytary": 0.5,
}
OTHERS = {
    "amantadine": 1.0,
    "apomorphine": 10.0,
    "apomorphine sublingual": 1.5,
    "bromocriptine": 10.0,
    "cabergoline": 66.67,
    "dihydroergocryptine": 5.0,
    "gocovri": 1.25,
    "lisuride": 100.0,
    "pergolide": 100.0,
    "piribedil": 1.0,
    "pramipexole": 100.0,
    "pramipexole base": 142.86,
    "rasagiline": 100.0,
    "ropinirole": 20.0,
    "rotigotine": 30.3,
    "selegiline": 10.0,
    "selegiline sublingual": 80.0,
}
# Whatever their own dose, these add a share of the levodopa taken with them, or a fixed amount.
COMT_INHIBITORS = {"entacapone": 0.33, "opicapone": 0.5, "tolcapone": 0.5}
ISTRADEFYLLINE = 0.2  # of the levodopa and its COMT inhibitor together
FIXED = {"safinamide": 150.0, "zonisamide": 100.0}
COMBINATION = "levodopa entacapone"

WORDINGS = {
    **dict.fromkeys(("l dopa", "sinemet", "madopar", "dhivy", "parcopa"), "levodopa"),
    **dict.fromkeys(("duopa", "duodopa"), "levodopa gel"),
    "inbrija": "levodopa inhaled",
    "stalevo": COMBINATION,
    "controlled release": "cr",
    "intestinal gel": "gel",
}
UNSAID = {"immediate", "release", "ir", "oral", "salt", "carbidopa", "foscarbidopa", "benserazide"}
LINE = re.compile(r"([^\d]+?)[ :,]+(\d*\.?\d+) ?(?:mg)?(?: ?[x\xd7*] ?(\d+))?", re.IGNORECASE)

Drugs = Mapping[str, float] | Iterable[str | tuple[str, float]]


def levodopa_equivalent(drugs: Drugs) -> float:
    """The levodopa-equivalent dose in mg a day.

    Args:
        drugs: Each drug with its mg a day, as a dict, as pairs, or as text such as
            "levodopa 100 mg x 3". For a combination, give the mg of levodopa.

    Raises:
        DataError: A drug has no known factor, or a dose cannot be read.
    """
    if isinstance(drugs, str):
        drugs = [line for line in re.split(r"[;\n]", drugs) if line.strip()]
    entries = drugs.items() if isinstance(drugs, Mapping) else drugs
    doses = [_dose(*(_parse(entry) if isinstance(entry, str) else entry)) for entry in entries]
    doses += [(part, mg) for drug, mg in doses if drug == COMBINATION for part in drug.split()]
    taken = {drug for drug, mg in doses if mg}
    levodopa = sum(LEVODOPA.get(drug, 0) * mg for drug, mg in doses)
    levodopa *= 1 + max((COMT_INHIBITORS.get(drug, 0) for drug in taken), default=0)
    levodopa *= 1 + (ISTRADEFYLLINE if "istradefylline" in taken else 0)
    others = sum(OTHERS.get(drug, 0) * mg for drug, mg in doses)
    return float(levodopa + others + sum(FIXED.get(drug, 0) for drug in taken))


def generic_name(name: str) -> str:
    """A drug's name as the tables of factors spell it."""
    text = " ".join(words(name.lower()))
    for wording, usual in WORDINGS.items():
        text = text.replace(wording, usual)
    return " ".join(dict.fromkeys(word for word in text.split() if word not in UNSAID))


def _parse(line: str) -> tuple[str, float]:
    parts = LINE.fullmatch(line.strip())
    if parts is None:
        raise DataError(f"{shown(line)} is not a drug and a dose. Write 'levodopa 100 mg x 3'.")
    return parts[1], float(parts[2]) * int(parts[3] or 1)


def _dose(name: str, mg: object) -> tuple[str, float]:
    drug = generic_name(str(name))
    known = [*LEVODOPA, COMBINATION, *OTHERS, *COMT_INHIBITORS, *FIXED, "istradefylline"]
    if drug not in known:
        raise DataError(f"No factor is known for {shown(name)}. Use {listed(known, 'or', 40)}.")
    if not isinstance(mg, Real) or not 0 <= float(mg) < math.inf:
        raise DataError(f"The dose of {shown(name)} must be its mg a day, not {shown(mg)}.")
    return drug, float(mg)
