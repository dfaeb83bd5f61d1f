"""The hidden states behind a patient's record: how long they last and what comes next."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from sojourn.version import __version__ as __version__

if TYPE_CHECKING:
    from sojourn.api.names import *  # noqa: F403


# The public names load on first use, so that the command starts without NumPy or Numba.
def __getattr__(name: str) -> Any:
    # Python also asks here for a submodule before it imports one.
    if name == "__all__" or not (name.startswith("_") or find_spec(f"sojourn.{name}")):
        names = import_module("sojourn.api.names")
        if name == "__all__" or name in names.__all__:
            return getattr(names, name)
    raise AttributeError(f"module 'sojourn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), "__version__"]
