"""The levodopa-equivalent daily dose of a list of drugs."""

import math
import re
from collections.abc import Iterable, Mapping
from numbers import Real

from sojourn.data.options import words
from sojourn.errors import DataError
from sojourn.wording import listed, shown

# Milligrams of levodopa for each milligram of the drug.
LEVODOPA = {"levodopa": 1.0, "levodopa cr": 0.75, "levodopa gel": 1.11, "rytary": 0.6}
OTHERS = {
    "amantadine": 1.0,
    "apomorphine": 10.0,
    "bromocriptine": 10.0,
    "cabergoline": 80.0,
    "lisuride": 100.0,
    "pergolide": 100.0,
    "pramipexole": 100.0,
    "rasagiline": 100.0,
    "ropinirole": 20.0,
    "rotigotine": 30.0,
    "selegiline": 10.0,
    "selegiline sublingual": 80.0,
}
# These add a share of the levodopa taken with them, whatever their own dose.
COMT_INHIBITORS = {"entacapone": 0.33, "tolcapone": 0.5}

WORDINGS = {"l dopa": "levodopa", "controlled release": "cr", "intestinal gel": "gel"}
UNSAID = {"immediate", "release", "ir", "oral", "salt", "carbidopa", "benserazide"}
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
    levodopa = sum(LEVODOPA.get(drug, 0) * mg for drug, mg in doses)
    boost = max((COMT_INHIBITORS.get(drug, 0) for drug, mg in doses if mg), default=0)
    return float(levodopa * (1 + boost) + sum(OTHERS.get(drug, 0) * mg for drug, mg in doses))


def generic_name(name: str) -> str:
    """A drug's name as the tables of factors spell it."""
    text = " ".join(words(name.lower()))
    for wording, usual in WORDINGS.items():
        text = text.replace(wording, usual)
    return " ".join(word for word in text.split() if word not in UNSAID)


def _parse(line: str) -> tuple[str, float]:
    parts = LINE.fullmatch(line.strip())
    if parts is None:
        raise DataError(f"{shown(line)} is not a drug and a dose. Write 'levodopa 100 mg x 3'.")
    return parts[1], float(parts[2]) * int(parts[3] or 1)


def _dose(name: str, mg: object) -> tuple[str, float]:
    drug, known = generic_name(str(name)), [*LEVODOPA, *OTHERS, *COMT_INHIBITORS]
    if drug not in known:
        raise DataError(f"No factor is known for {shown(name)}. Use {listed(known, 'or', 30)}.")
    if not isinstance(mg, Real) or not 0 <= float(mg) < math.inf:
        raise DataError(f"The dose of {shown(name)} must be its mg a day, not {shown(mg)}.")
    return drug, float(mg)
