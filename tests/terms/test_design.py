import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline, CubicSpline

from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError, ModelError
from sojourn.terms.design import Terms
from sojourn.terms.factor import Factor


def cohort(values=None, /, **columns):
    covariates = pd.DataFrame(columns)
    return Cohort.of(np.ones(len(covariates)) if values is None else values, covariates=covariates)


def learn(formula, data, **options):
    return Terms.learn(formula, data, role="by_state", **options)


RNG = np.random.default_rng(0)
DATA = cohort(
    dose=RNG.uniform(1, 900, 80),
    age=RNG.normal(60, 9, 80),
    arm=RNG.choice(["a", "b", "c"], 80),
    site=RNG.choice(["north", "south"], 80),
)
DOSE, AGE = DATA.covariates["dose"].to_numpy(), DATA.covariates["age"].to_numpy()


def test_plain_formulas_need_no_formulaic():
    code = (
        "import sys; from sojourn.terms.design import Terms;"
        "assert Terms.assume(None, role='').names == ();"
        "assert Terms.assume('dose + 1', role='', intercept=True).names == ('1', 'dose');"
        "assert 'formulaic' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("formula", "intercept", "names"),
    [
        ("", False, ()),
        ("1 + dose", False, ("dose",)),
        ("dose", True, ("dose",)),
        ("1", True, ("1",)),
        ("arm", False, ("arm[b]", "arm[c]")),
        ("arm", True, ("arm[a]", "arm[b]", "arm[c]")),
        ("1 + C(arm, reference='b')", True, ("1", "arm[a]", "arm[c]")),
        ("site * dose", False, ("site[south]", "dose", "site[south]:dose")),
    ],
)
def test_names(formula, intercept, names):
    terms = learn(formula, DATA, intercept=intercept)
    assert terms.names == names
    assert terms.matrix(DATA).shape == (80, len(names))


def test_values_stay_in_the_users_units():
    terms = learn(
        "1 + log(dose) + I(-(age - 60)**2 / 2) + I(arm != 'b') + dose:age", DATA, intercept=True
    )
    expected = np.column_stack(
        [np.log(DOSE), -((AGE - 60) ** 2) / 2, DATA.covariates["arm"] != "b", DOSE * AGE]
    )
    np.testing.assert_allclose(terms.matrix(DATA)[:, 1:], expected)
    np.testing.assert_allclose(terms.centre, [0, *expected.mean(axis=0)])
    np.testing.assert_allclose(terms.scale, [1, *expected.std(axis=0)])
    assert terms.variables == ("dose", "age", "arm")


@given(
    st.lists(
        st.lists(
            st.sampled_from(["dose", "age", "arm", "site"]), min_size=1, max_size=3, unique=True
        ),
        min_size=1,
        max_size=4,
    ),
    st.booleans(),
)
def test_columns_span_what_formulaic_spans(products, constant):
    from formulaic import model_matrix

    formula = " + ".join([str(int(constant)), *map(":".join, products)])
    ours = learn(formula, DATA, intercept=True).matrix(DATA)
    theirs = model_matrix(formula, DATA.covariates).to_numpy(dtype=float)
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours @ np.linalg.lstsq(ours, theirs)[0], theirs, atol=1e-5)


@given(
    st.text(
        st.characters(exclude_characters="`", exclude_categories=["Cs"]), min_size=1, max_size=20
    )
)
def test_any_column_name_works_in_backticks(name):
    data = replace(cohort(**{name: [1.0, 4.0, 9.0]}), clock=Clock(name + "t"))
    terms = learn(f"`{name}` + sqrt(`{name}`)", data)
    assert terms.variables == (name,)
    assert terms.matrix(data).tolist() == [[1, 1], [4, 2], [9, 3]]


def test_b_splines_match_scipy_and_hold_their_ends():
    terms = learn("bs(age, df=5)", DATA)
    knots = np.pad(np.quantile(AGE, [0, 1 / 3, 2 / 3, 1]), 3, mode="edge")
    ages = np.array([-100, 55, 61, 70, 500.0])
    expected = BSpline.design_matrix(ages.clip(AGE.min(), AGE.max()), knots, 3).toarray()
    np.testing.assert_allclose(terms.matrix(cohort(age=ages)), expected[:, 1:], atol=1e-12)


def test_natural_splines_match_scipy_and_go_on_straight():
    terms = learn("cr(age, df=3)", DATA)
    spline = CubicSpline(np.quantile(AGE, np.linspace(0, 1, 4)), np.eye(4), bc_type="natural")
    beyond = spline(AGE.max()) + 10 * spline(AGE.max(), 1)
    made = terms.matrix(cohort(age=[55, 61, AGE.max() + 10]))
    np.testing.assert_allclose(made, np.vstack([spline([55, 61]), beyond])[:, 1:], atol=1e-12)


@pytest.mark.parametrize("formula", ["cr(age, df=3)", "bs(age, df=6)"])
@pytest.mark.parametrize("ages", [AGE, np.exp(AGE / 5)])
def test_a_cohorts_knots_are_no_patients_own_value(formula, ages):
    ages = ages[:61]
    data = Cohort.of(np.ones(61), [1] * 61, covariates=pd.DataFrame({"age": ages}))
    knots = np.array(learn(formula, data).factors[0].knots)
    assert not np.isclose(knots[:, None], ages, rtol=1e-9).any()
    assert (np.diff(np.searchsorted(np.sort(ages), knots)) > 8).all()


def test_a_spline_of_a_dose_that_is_mostly_zero():
    assert len(learn("bs(dose, df=5)", cohort(dose=np.where(DOSE < 700, 0, DOSE))).names) == 5


def test_a_weekly_cycle_of_dates():
    days = np.datetime64("1970-01-01") + np.arange(80)
    data = replace(DATA, times=days, clock=Clock("date", 1, "day", dated=True))
    angle = 2 * np.pi * np.arange(80) / 7
    expected = [np.sin(angle), np.cos(angle), np.sin(2 * angle), np.cos(2 * angle)]
    made = learn("cycle(date, 7, harmonics=2)", data).matrix(data)
    np.testing.assert_allclose(made.T, expected, atol=1e-12)


@pytest.mark.parametrize("formula", ["dose", "bs(dose)", "cr(dose)", "I(dose > 400)", "arm:age"])
def test_blanks_are_an_error_only_where_needed(formula):
    terms = learn(formula, DATA)
    new = {"dose": [500, None, 500], "arm": ["b", None, "b"], "age": 60}
    design = terms.matrix(cohort([1, np.nan, np.nan], **new))
    assert not design[1].any()
    assert design[0].any()
    assert design[2].tolist() == design[0].tolist()
    with pytest.raises(DataError, match=r"blank at time 2.*carry_forward"):
        terms.matrix(cohort(**new))


def test_new_data_is_coded_as_the_old_was():
    terms = learn(
        "C(grade) + treated", cohort(grade=[1, 2, 10, 2], treated=[True, True, True, False])
    )
    assert terms.names == ("grade[2]", "grade[10]", "treated")
    assert terms.matrix(cohort(treated=[0], grade=[10.0])).tolist() == [[0, 1, 0]]
    with pytest.raises(DataError, match=r"'3' at time 1.*1, 2, 10"):
        terms.matrix(cohort(treated=[0], grade=[3]))


@pytest.mark.parametrize(
    ("formula", "columns", "message"),
    [
        ("dose", {"dose": [0, 0, 0]}, "`dose` is 0 in every row.*Remove it from `by_state`"),
        ("arm", {"arm": ["a"] * 3}, "'a' in every row"),
        ("bs(dose)", {"dose": [2, 2, 2]}, "2 in every row"),
        ("a + b", {"a": [1, 2, 4], "b": [3, 5, 9]}, "`b` follows exactly from `a`"),
        ("cycle(time, 2)", {"a": [1, 2, 4]}, "0 in every row"),
        ("log(dose)", {"dose": [1, 0, 2]}, "at time 2, where `dose` is 0"),
        ("dose", {"dose": ["1", "2 mg", "3"]}, "'2 mg' at time 2"),
        ("Dose", {"dose": [1, 2, 3]}, "no such covariate. It has: time, dose"),
        ("y1", {"dose": [1, 2, 3]}, "is an outcome"),
    ],
)
def test_unusable_data_is_named(formula, columns, message):
    with pytest.raises(DataError, match=message):
        learn(formula, cohort(**columns))


@pytest.mark.parametrize(
    "formula",
    [
        *("dose**2", "dose^2", "age - 60", "dose/100", "2:dose", "y ~ dose", "dose | age", "."),
        *("dose +", "(dose", "log(dose", "`dose", "dose age", "I(1)", "log(bs(dose))", "dose, age"),
        *("bs(dose, df=2)", "bs(dose, df=age)", "cycle(time)", "cycle(time, 7, 1e9)", ["dose"]),
    ],
)
def test_formulas_that_would_not_mean_what_they_say(formula):
    with pytest.raises(ModelError):
        learn(formula, DATA)


@pytest.mark.parametrize(
    "text", ["print(dose)", "dose.mean()", "I(dose[0])", "I([x for x in dose])", "I(lambda: dose)"]
)
def test_code_is_refused_when_typed_and_when_loaded(text):
    with pytest.raises(ModelError):
        learn(text, DATA)
    with pytest.raises(ModelError):
        Factor(text)


def test_without_data_only_stateless_terms_can_be_assumed():
    made = Terms.assume("log(dose) + dose:age", role="shared").matrix(DATA)
    np.testing.assert_allclose(made.T, [np.log(DOSE), DOSE * AGE])
    for formula in ("bs(dose)", "C(arm)"):
        with pytest.raises(ModelError, match="data="):
            Terms.assume(formula, role="shared")
