"""What the name of a type of seizure says of its danger."""

from sojourn.data.cells.names import mentions, vocabulary

CONVULSIVE = vocabulary(
    "clonic gtc gtcs tc tcs convulsion convulsive grand bilateral secondarily secondary status "
    "generalised generalized major big"
)
OTHERS = vocabulary("focal partial absence myoclonic aura spasm jerk petit")


def convulsive(name: str) -> bool:
    """True of "Tonic-clonic" and of "Focal to bilateral"."""
    return mentions(name, CONVULSIVE) and not mentions(name, {"absence", "myoclonic", "non"})


def may_borrow(name: str) -> bool:
    """Whether a type is plainly not convulsive. Any other is judged on its own counts alone."""
    return mentions(name, OTHERS) and not mentions(name, CONVULSIVE)
