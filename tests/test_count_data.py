import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SOURCE_MONITORING, SOURCE_RESTRICTIONS

import hsdt
from hsdt.data.quad import CATEGORIES
from hsdt.models.eqn import parse_eqn
from hsdt.models.restrictions import parse_restrictions

BINARY = hsdt.simulate("evsd", {}, participants=4, trials=20)
RATED = hsdt.simulate("uvsd", {}, participants=4, trials=30, ratings=6)


def counts(model, data, **options):
    return hsdt.prepare(model, data, **options).dataset.trials


def as_trials(table):
    return table.loc[table.index.repeat(table["count"])].drop(columns="count")


@given(st.integers(0, 1000), st.sampled_from([2, 3, 6]))
def test_trials_long_counts_and_wide_counts_agree(seed, ratings):
    long = hsdt.simulate("evsd", {}, participants=3, trials=200, ratings=ratings, seed=seed)
    wide = long.pivot(index="participant", columns=["signal", "response"], values="count")
    wide.columns = [f"{['New', 'Old'][signal]} {response}" for signal, response in wide.columns]
    expected = counts("evsd", long)
    assert expected["count"].tolist() == long["count"].tolist()
    shuffled = as_trials(long).sample(frac=1, random_state=seed)
    pd.testing.assert_frame_equal(counts("evsd", shuffled), expected, check_categorical=False)
    pd.testing.assert_frame_equal(
        counts("evsd", wide.reset_index(), wide="{signal}_{response}"), expected
    )


def test_words_stand_for_one_and_zero():
    worded = BINARY.replace({"signal": {1: "Old", 0: " NEW"}, "response": {1: "YES", 0: "no"}})
    pd.testing.assert_frame_equal(counts("evsd", worded), counts("evsd", BINARY))


def test_a_column_that_is_empty_for_noise_drops_no_noise_trial():
    table = hsdt.simulate("evsd", {"mean": [1, 2]}, participants=3, trials=20)
    table = as_trials(table.assign(strength=table["condition"].where(table["signal"] == 1)))
    analysis = hsdt.prepare("evsd", table, formulas="mean ~ strength")
    assert analysis.dataset.trials["count"].sum() == len(table)
    assert [contrast.name for contrast in analysis.contrasts] == ["mean: strength 2 - 1"]
    assert len(hsdt.measures(table, by="strength")["measures"].dropna()) == 6


def test_summing_over_an_unused_column_is_noted():
    table = pd.concat([BINARY.assign(experiment=1), BINARY.assign(experiment=2)])
    assert "summed over experiment" in hsdt.prepare("evsd", table).dataset.notes[0]


def test_quad_reads_iat_trials():
    numbered = hsdt.simulate("quad", {"D": 0.8}, participants=3, trials=15)
    trials = as_trials(numbered)
    names = {"target1": "Flower", "target2": "insect", "good": "pleasant", "bad": "unpleasant"}
    trials = pd.DataFrame(
        {
            "participant": trials["participant"],
            "block": trials["tree"].str.partition("_")[0],
            "stimulus": trials["tree"].str.partition("_")[2].map(names),
            "correct": trials["category"].isin([pair[0] for pair in CATEGORIES.values()]),
        }
    )
    trials = pd.concat([trials, trials[:5].assign(block="concept")])
    dataset = hsdt.prepare("quad", trials, stimuli=list(names.values())).dataset
    pd.testing.assert_frame_equal(dataset.trials, counts("quad", numbered))
    assert dataset.exclusions["trials"].tolist() == [5]


def test_process_dissociation_reads_trees_too():
    tree = BINARY["signal"].map({1: "congruent", 0: "incongruent"})
    category = np.where(BINARY["signal"] == BINARY["response"], "correct", "error")
    table = BINARY[["participant", "count"]].assign(tree=tree, category=category)
    pd.testing.assert_frame_equal(counts("pd", table), counts("pd", BINARY))


def with_stray(counts, code):
    trials = as_trials(counts).reset_index(drop=True)
    return trials.assign(response=trials["response"].mask(trials.index == 3, code))


@pytest.mark.parametrize(
    ("model", "data", "options", "message"),
    [
        ("uvsd", BINARY, {}, "cannot identify.*'sd'.*fit evsd"),
        ("2htm", BINARY, {}, "cannot identify.*1htm"),
        ("dpsd", BINARY, {}, "cannot identify.*fit evsd"),
        ("evsd", BINARY[BINARY["signal"] == 0], {}, "No trial tells anything about mean"),
        ("pd", RATED, {}, "for ratings, fit 2htm"),
        ("evsd", BINARY.assign(response=BINARY["response"] + 1), {}, "either may mean yes"),
        ("evsd", BINARY.replace({"signal": {0: "tool"}}), {}, "'tool'.*name noise with noise"),
        ("evsd", BINARY.replace({"response": {0: "left"}}), {}, "'left'.*scale="),
        ("evsd", BINARY.assign(count=BINARY["count"] / 20), {}, "not a count"),
        ("evsd", as_trials(BINARY).assign(response=1), {}, "Every response is the same"),
        ("evsd", as_trials(RATED).replace({"response": {6: 99}}), {}, "'99'.*does not fit"),
        ("evsd", with_stray(RATED, 9), {}, r"'9' \(row 4\).*scale"),
        ("evsd", with_stray(BINARY, -1), {}, r"'-1' \(row 4\)"),
        (
            "evsd",
            pd.concat([as_trials(BINARY).reset_index(drop=True).reset_index()] * 2),
            {},
            "twice",
        ),
        ("evsd", BINARY.rename(columns={"count": "k"}), {}, r"'k' has .*\(row 1.*\"count\": \"k\""),
        ("evsd", pd.concat([BINARY, BINARY]), {}, "repeats an earlier one"),
        ("evsd", BINARY, {"wide": "n_{response}"}, "Fewer than two columns"),
        ("1htm", BINARY, {"restrictions": ["guess = 0"]}, "no chance"),
        ("1htm", BINARY, {"distribution": "logistic"}, "does not apply"),
        ("uvds", BINARY, {}, "Did you mean 'uvsd'"),
    ],
)
def test_a_bad_design_or_file_is_refused_with_its_cause(model, data, options, message):
    with pytest.raises(hsdt.InputError, match=message):
        hsdt.prepare(model, data, **options)


def test_an_eqn_model_needs_its_restrictions(tmp_path):
    (tmp_path / "m.eqn").write_text(SOURCE_MONITORING)
    table = hsdt.simulate(tmp_path / "m.eqn", {}, participants=2)
    with pytest.raises(hsdt.InputError, match=r"cannot identify.*restrictions"):
        hsdt.prepare(tmp_path / "m.eqn", table)
    design = hsdt.prepare(tmp_path / "m.eqn", table, restrictions=SOURCE_RESTRICTIONS).design
    assert [coefficient.label for coefficient in design.fixed] == ["D1", "d1", "a", "b"]


@pytest.mark.parametrize("first", ["", "3\n", "My one-threshold model\n"])
def test_an_eqn_files_first_line_may_be_a_count_a_title_or_a_branch(first):
    branches = parse_eqn(first + "1\t1\td\r\n1 1 (1 - d) * g  # a guess\n\n1 2 (1-d)*(1-g)\n")
    assert [branch.factors for branch in branches[:2]] == [
        (("d", True),),
        (("d", False), ("g", True)),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t a d\nt b (1-d)*g", "do not sum to 1"),
        ("t a d\nt b 1-d", "Line 2"),
        ("t a d\nt b __import__('os')", "Line 2"),
    ],
)
def test_a_bad_eqn_file_names_its_fault(text, message):
    with pytest.raises(hsdt.InputError, match=message):
        parse_eqn(text)


@given(
    st.lists(
        st.sampled_from(["t ", "a ", "d", "(1-d)", "*", "+", "0.5", "(", "-", "\n", "#"]),
        max_size=25,
    )
)
def test_any_eqn_text_gives_trees_that_sum_to_one_or_a_message(tokens):
    with contextlib.suppress(hsdt.InputError):
        branches = parse_eqn("".join(tokens))
        values = {name: 0.37 for branch in branches for name, _ in branch.factors}
        trees = {branch.tree for branch in branches}
        assert sum(branch.probability(values) for branch in branches) == pytest.approx(len(trees))


def test_restrictions_chain_and_contradictions_are_refused():
    assert parse_restrictions(["a = b", "c = b", "d = e = 0,5"], "abcde") == {
        "b": "a",
        "c": "a",
        "d": 0.5,
        "e": 0.5,
    }
    with pytest.raises(hsdt.InputError, match="contradict"):
        parse_restrictions(["a = 0.2", "b = 0.3", "a = b"], "ab")
