import contextlib
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hsdt
from hsdt.design.formula import format_formula, parse_formula
from hsdt.study.restoring import restored_analysis, upgrade_formula

TRIALS = hsdt.simulate_iat(12, trials=12).assign(
    group=lambda t: np.array(["a", "b", "c"])[t["participant"] % 3],
    twin=lambda t: t["group"],
    age=lambda t: 20.5 + t["participant"],
    hand=lambda t: t.index % 2 + 1,
    site="here",
)


def design(formula):
    return hsdt.prepare_iat(TRIALS, formulas=formula).design


def own_terms(formula):
    return [label for label in design(formula).groupings[0].labels if label.startswith("drift")]


def test_within_terms_vary_over_participants_and_between_terms_do_not():
    assert own_terms("drift ~ hand * group + age - block") == ["drift", "drift hand[2 - 1]"]


def test_a_bracket_says_what_varies():
    assert own_terms("drift ~ block + (1 | participant)") == ["drift"]
    assert own_terms("drift ~ block + (0 | participant)") == []
    assert len(design("drift ~ block + (block || participant)").groupings[0].pairs) == 6


@pytest.mark.parametrize(
    "terms",
    [
        "block * group",
        "block:group",
        "group:block",
        "block + age * hand",
        "block + hand:age",
        "block + Group + C(HAND)",
        "block * group - block:group",
    ],
)
def test_columns_span_what_formulaic_builds(terms):
    import formulaic

    built = design(f"drift ~ {terms}")
    ours = np.column_stack([c.column for c in built.fixed if c.parameter == 1])
    units = built.units.apply(
        lambda c: c.cat.remove_unused_categories() if c.dtype == "category" else c
    )
    if "age" in units:
        units["age"] -= units["age"].mean()
    theirs = formulaic.model_matrix(terms.replace("Group", "group").replace("HAND", "hand"), units)
    rank = np.linalg.matrix_rank
    assert ours.shape[1] == rank(ours) == rank(theirs) == rank(np.hstack([ours, theirs]))


def test_every_pair_of_levels_has_the_same_prior():
    built = design("drift ~ block + group")
    codes = np.unique(
        np.column_stack([c.column for c in built.fixed if "group" in c.label]), axis=0
    )
    assert np.linalg.norm(codes - np.roll(codes, 1, axis=0), axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("drfit ~ block", "Did you mean 'drift'"),
        ("ease ~ grop", "Did you mean 'group'"),
        ("drift", "should look like"),
        ("drift ~ block +", "Cannot read"),
        ("drift ~ group + twin - block", "no trial has group = a and twin = b"),
        ("ease ~ site", "can explain nothing"),
        ("drift ~ block + group + (group | participant)", "constant for each participant"),
        ("drift ~ (1 | school)", "cannot vary over"),
        ("ease ~ rt", "cannot use the column"),
        ("ease ~ numeric(group)", "not a number"),
        (["ease ~ group", "drift ~ block"], "Two formulas"),
        ("drift ~ block + 1 | participant", r"\| outside parentheses"),
        ("drift ~ group", r"no ease score.*'drift ~ block \* \(group\)'.*group - block"),
        ("Threshold ~ 1 + (1 | item)", "no caution score"),
        ("drift ~ 0 + block", "removes the intercept"),
        ("drift ~ 0 + block + (1 | participant)", "removes the intercept"),
        ("ease ~ age - 1", "removes the intercept"),
        ("drift ~ block - grop", "subtracting 'grop' has no effect"),
        ("drift ~ block * group - group", "subtracting 'group' has no effect"),
    ],
)
def test_a_bad_formula_names_its_fault(formula, message):
    with pytest.raises(hsdt.InputError, match=message):
        design(formula)


def test_a_formula_runs_no_code(tmp_path):
    with pytest.raises(hsdt.InputError):
        design(f"drift ~ open('{tmp_path}/ran', 'w')")
    assert not (tmp_path / "ran").exists()


@given(
    st.lists(
        st.sampled_from([*"+*:-()|10~`/.", "block", "age", "group", "participant", " "]), max_size=9
    )
)
def test_any_text_gives_a_full_rank_design_or_a_message(tokens):
    with contextlib.suppress(hsdt.InputError):
        columns = [c.column for c in design("drift ~ " + "".join(tokens)).fixed if c.parameter == 1]
        assert np.linalg.matrix_rank(columns) == len(columns)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"drift": {"sdd": 1}}, "Did you mean 'sd'"),
        ({"drift": {"sd": 0}}, "greater than 0"),
        ({"x": {}}, "no parameter"),
        ({"drift": 1}, "priors gives drift the value 1"),
        ("drift.sd=10", "priors is 'drift.sd=10'"),
    ],
)
def test_a_bad_prior_names_its_fault(priors, message):
    with pytest.raises(hsdt.InputError, match=message):
        hsdt.prepare_iat(TRIALS, priors=priors)


def doses(*written):
    trials = TRIALS.assign(dose=np.array(written)[TRIALS["participant"] % len(written)])
    return lambda formula: hsdt.prepare_iat(trials, formulas=formula)


def test_a_word_does_not_turn_a_covariate_into_a_factor():
    prepare = doses("0.5", "1.5", "2.5", "?")
    with pytest.raises(hsdt.InputError, match=r"'dose' has '\?'.*factor\(dose\)"):
        prepare("drift ~ block + dose")
    assert sum("dose" in c.label for c in prepare("drift ~ block + factor(dose)").design.fixed) == 3


def test_a_word_among_numbered_levels_is_a_level():
    design = doses("1", "2", "3", "control")("drift ~ block + dose").design
    assert sum("dose" in c.label for c in design.fixed) == 3


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#REF!"])
def test_a_spreadsheets_error_is_empty_in_a_workbook_and_in_text(error, tmp_path):
    dose = np.array(["0.5", "1.5", "2.5", error])[TRIALS["participant"] % 4]
    trials = TRIALS.assign(dose=dose)
    trials.to_csv(tmp_path / "trials.csv", index=False)
    trials.to_excel(tmp_path / "trials.xlsx", index=False, engine="openpyxl")
    for file in tmp_path.iterdir():
        design = hsdt.prepare_iat(file, formulas="drift ~ block + dose").design
        assert set(design.units["dose"]) == {0.5, 1.5, 2.5}
        assert len(design.groupings[0].members) == 9


def count_coefficients(formula, name):
    return sum(name in coefficient.label for coefficient in design(formula).fixed)


@pytest.mark.parametrize(("terms", "expected"), [("1", "block"), ("1 + age", "block * (age)")])
def test_a_score_formula_may_state_the_intercept(terms, expected):
    analysis = hsdt.prepare_iat(TRIALS, formulas=f"ease ~ {terms}")
    assert analysis.record()["formulas"]["drift"] == expected


def test_a_score_is_dropped_only_on_request():
    assert count_coefficients("drift ~ group - block", "drift block") == 0
    assert count_coefficients("drift ~ 1", "drift block") == 0
    assert count_coefficients("drift ~ block + group", "drift block") == 1


@pytest.mark.parametrize(("name", "first_code"), [("cohort", 1), ("cohort", 0), ("site", 101)])
def test_numbers_that_may_be_codes_need_a_stated_type(name, first_code):
    trials = TRIALS.assign(**{name: TRIALS["participant"] % 9 + first_code})
    with pytest.raises(hsdt.InputError, match=rf"9 whole.*factor\({name}\).*numeric\({name}\)"):
        hsdt.prepare_iat(trials, formulas=f"drift ~ block + {name}")
    for kind, expected_count in {"factor": 8, "numeric": 1}.items():
        fixed = hsdt.prepare_iat(trials, formulas=f"drift ~ block + {kind}({name})").design.fixed
        assert sum(name in coefficient.label for coefficient in fixed) == expected_count


def test_ages_in_years_are_a_covariate():
    trials = TRIALS.assign(age=TRIALS["participant"] + 17)
    fixed = hsdt.prepare_iat(trials, formulas="drift ~ block + age").design.fixed
    assert sum("age" in coefficient.label for coefficient in fixed) == 1


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ("drift ~ block * group", "drift ~ block * group"),
        ("drift ~ 1", "drift ~ 1"),
        ("drift ~ group", "drift ~ group - block"),
        ("drift ~ 0 + factor(hand)", "drift ~ factor(hand) - block"),
        (
            "drift ~ block * age - 1 + (0 + age || participant) + (1 | item)",
            "drift ~ block + age + block:age + (0 + age || participant) + (1 | item)",
        ),
    ],
)
def test_a_stored_formula_keeps_its_terms(stored, expected):
    assert upgrade_formula(stored, "iat", equal_nondecision=False) == expected


@pytest.mark.parametrize("text", ["a * C(b) - a:b", "`x 1.5` + (0 | participant)", "(a | item)"])
def test_a_formatted_formula_parses_to_the_same_terms(text):
    formula = parse_formula(text)
    reparsed = parse_formula(format_formula(formula))
    assert (reparsed.terms, reparsed.varying) == (formula.terms, formula.varying)
    assert reparsed.is_factor == formula.is_factor


def test_a_fit_with_an_untyped_slope_and_no_intercept_is_restored():
    counts = hsdt.simulate("evsd", {}, participants=9).assign(site=lambda t: t["participant"])
    analysis = hsdt.prepare("evsd", counts, formulas="mean ~ numeric(site)")
    record = analysis.record()
    record["formulas"]["mean"] = "0 + site"
    stored = SimpleNamespace(
        trials=analysis.dataset.trials, specification=record, description={"name": "data"}
    )
    labels = [coefficient.label for coefficient in restored_analysis(stored).design.fixed]
    assert labels == ["mean", "mean site", "criterion"]
