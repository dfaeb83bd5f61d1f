import pytest

from sojourn.clinical.levodopa import levodopa_equivalent
from tests.data.files import refusal, says


@pytest.mark.parametrize(
    ("drugs", "expected"),
    [
        ({"levodopa": 975, "pramipexole": 0.25, "entacapone": 800}, 1321.75),  # PPMI's own example
        ([("Levodopa, controlled release", 400), ("ropinirole", 8)], 460),
        ("L-dopa 100 mg x 3; rasagiline 1mg; tolcapone 300", 550),
        (["carbidopa/levodopa 100 x 4", "selegiline (sublingual) 1.25 mg"], 500),
        ({"entacapone": 600}, 0),
        ({"Carbidopa/Levodopa/Entacapone": 600}, 798),
        ({"Dhivy": 300, "Rytary": 400, "opicapone": 50, "safinamide": 50}, 500 * 1.5 + 150),
        ({"Stalevo": 100, "istradefylline": 20}, 133 * 1.2),
        ([], 0),
    ],
)
def test_equivalent_doses(drugs, expected):
    assert levodopa_equivalent(drugs) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("drugs", "cause"),
    [
        ({"aspirin": 75}, "'aspirin'"),
        ({"levodopa": -1}, "mg a day"),
        ({"levodopa": float("nan")}, "mg a day"),
        (["carbidopa/levodopa 25/100"], "not a drug and a dose"),
        (["pramipexole 0,5 mg"], "not a drug and a dose"),
    ],
)
def test_what_is_unclear_is_refused(drugs, cause):
    says(refusal(levodopa_equivalent, drugs), cause)
