"""The file names records and fields, and never a class or an attribute."""

from dataclasses import dataclass

import pytest

import sojourn as sj
from sojourn.registry import RECORDS, register
from sojourn.storage.codec import decode, encode


@dataclass(frozen=True)
class Before:
    width: float


@dataclass(frozen=True)
class After:
    scale: float
    tails: int = 4


@pytest.fixture(autouse=True)
def _forget():
    yield
    RECORDS.pop("bell", None)


def test_a_class_can_be_renamed_and_extended_without_changing_old_files():
    register("bell", Before, "width")
    stored = encode(Before(2.0))
    assert stored == {"bell": {"width": 2.0}}
    register("bell", After, "width", renamed={"width": "scale"}, defaults={"tails": 30})
    assert decode(stored) == After(scale=2.0, tails=30)
    assert encode(After(2.0)) == {"bell": {"width": 2.0, "tails": 4}}


def test_no_field_is_lost_in_silence():
    with pytest.raises(TypeError, match="tails"):
        register("bell", After, "scale")
    register("bell", After, "scale tails")
    for fields in ({"scale": 1.0}, {"scale": 1.0, "tails": 3, "skew": 0.5}):
        with pytest.raises(ValueError, match="differs"):
            decode({"bell": fields})


def test_a_piece_must_be_registered_under_a_name_of_its_own():
    with pytest.raises(sj.ModelError, match="register"):
        encode(Before(1.0))
    with pytest.raises(TypeError, match="already"):
        register("poisson", Before, "width")
