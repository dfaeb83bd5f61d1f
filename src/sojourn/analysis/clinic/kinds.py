"""What the name of a type of seizure says of its danger."""

import re

from sojourn.data.cells.names import mentions, vocabulary
from sojourn.data.options import words

CONVULSIVE = vocabulary(
    "clonic gtc gtcs tc tcs convulsion convulsive grand bilateral secondarily secondary status "
    "generalised generalized generalisation generalization major big"
)
# Tonic-clonic whatever else the name says, as in "Myoclonic-tonic-clonic" and "Focal (FBTCS)".
TONIC_CLONIC = re.compile(r"tonic ?clonic|\b(?:f?b|s?g|f)?t ?c(?:s|sz|ss)?\b")
OTHERS = vocabulary("focal partial absence myoclonic aura spasm jerk petit")


def convulsive(name: str) -> bool:
    """True of "Tonic-clonic" and of "Focal to bilateral"."""
    plain = " ".join(words(name))
    if found := TONIC_CLONIC.search(plain):
        return not plain[: found.start()].endswith(("non ", "not "))
    return mentions(name, CONVULSIVE) and not mentions(name, {"absence", "myoclonic", "non"})


def may_borrow(name: str) -> bool:
    """Whether a type is plainly not convulsive. Any other is judged on its own counts alone."""
    return mentions(name, OTHERS) and not (mentions(name, CONVULSIVE) or convulsive(name))
