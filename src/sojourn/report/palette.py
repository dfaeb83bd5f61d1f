"""Colours. The states' are Okabe and Ito's and Tol's, chosen to survive colour blindness."""

INK = "#1f2933"
MUTED = "#66727f"
FAINT = "#c3cad2"
GRID = "#e6e9ed"
PAPER = "#ffffff"

# For whatever belongs to no state, so that it is never taken for one.
NEUTRAL = "#52606d"
ACCENT = "#d55e00"
RECORDED, UNRECORDED = "#9aa5b1", "#eff1f4"

# A forecast's wide range, its narrow one, and its mean.
POSSIBLE, LIKELY, EXPECTED = "#dfdcee", "#b0a8d6", "#6a5fa8"

STATES = (
    *("#0072b2", "#e69f00", "#882255", "#44aa99", "#332288"),
    *("#ddcc77", "#88ccee", "#999933", "#cc6677", "#117733"),
)
CHAINS = (INK, ACCENT, "#56b4e9", "#009e73")

# Below the average to above it, in hues that the first states do not use.
DIVERGING = ("#1f7a72", "#80cdc1", "#c7eae5", "#f5f5f5", "#e7d4e8", "#af8dc3", "#762a83")


def state_colour(state: int) -> str:
    """The colour of a state, counted from 1. It never depends on how many states there are."""
    return STATES[(state - 1) % len(STATES)]


def spell_hue(state: int, states: int) -> int:
    """The state whose colour a diary's spell takes: quiet is always blue, and bad always orange."""
    return 1 if state == 1 else 2 if state == states else state + 2


def text_on(colour: str) -> str:
    """Ink or paper, whichever can be read on this colour."""
    red, green, blue = ((byte / 255) ** 2.2 for byte in bytes.fromhex(colour[1:]))
    return INK if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.21 else PAPER
