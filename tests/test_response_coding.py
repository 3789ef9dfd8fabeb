"""Response scales, labels and count columns: what is inferred, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hsdt


def simulate_counts(ratings, seed=1, mean=1.0):
    return hsdt.simulate("evsd", {"mean": mean}, participants=4, ratings=ratings, seed=seed)


def expand_counts(counts, seed=1):
    trials = counts.loc[counts.index.repeat(counts["count"])].drop(columns="count")
    trials = trials.sample(frac=1, random_state=seed).sort_values("participant", kind="stable")
    return trials.reset_index(drop=True)


def read_counts(table, model="evsd", **options):
    return hsdt.prepare(model, table, **options).dataset.trials["count"].tolist()


def replace_responses(trials, code, row_count):
    return trials.assign(response=trials["response"].mask(trials.index < row_count, code))


BINARY_COUNTS, RATING_COUNTS = simulate_counts(2), simulate_counts(6)
BINARY, RATINGS = expand_counts(BINARY_COUNTS), expand_counts(RATING_COUNTS)
CHOICES = hsdt.simulate("rdm", {}, participants=4, trials=60).round({"rt": 3})


@pytest.mark.parametrize(
    ("trials", "code", "row_count"),
    [
        (BINARY, 2, 1),
        (BINARY, 2, 40),
        (BINARY, 2, 170),
        (BINARY, -1, 10),
        (BINARY, 9, 170),
        (BINARY.assign(response=2 - BINARY["response"]), 0, 1),
        (BINARY.assign(response=BINARY["response"] + 1), 3, 20),
        (RATINGS, 0, 1),
        (RATINGS, 0, 50),
        (RATINGS, 7, 1),
        (RATINGS, 8, 30),
        (RATINGS, "no", 3),
    ],
)
def test_a_stray_response_is_refused_with_its_row(trials, code, row_count):
    table = replace_responses(trials.astype({"response": object}), code, row_count)
    with pytest.raises(hsdt.InputError, match=rf"'response' has '{code}' \(row 1\b.*scale"):
        hsdt.measures(table)


def test_a_stray_response_is_located_in_its_file(tmp_path):
    for participant, trials in replace_responses(BINARY, 2, 1).groupby("participant"):
        trials.to_csv(tmp_path / f"{9 - participant}.csv", index=False)
    with pytest.raises(hsdt.InputError, match=r"8\.csv: Column 'response' has '2' \(line 2\)"):
        hsdt.measures(tmp_path)


@given(st.integers(0, 1000), st.sampled_from([4, 5, 6, 8]), st.sampled_from([0, 1]))
def test_an_ordinary_scale_is_inferred(seed, rating_count, lowest):
    counts = simulate_counts(rating_count, seed)
    trials = expand_counts(counts.assign(response=counts["response"] - 1 + lowest))
    assert read_counts(trials) == counts["count"].tolist()


def test_a_symmetric_scale_may_lack_zero():
    signed = RATINGS.assign(response=RATINGS["response"] - 3 - (RATINGS["response"] <= 3))
    dataset = hsdt.prepare("evsd", signed).dataset
    assert dataset.trials["count"].tolist() == RATING_COUNTS["count"].tolist()
    assert "from -3 to 3, of which 1 and above mean yes" in str(dataset.account)


def test_ratings_sort_as_numbers():
    counts = simulate_counts(12)
    assert read_counts(counts.astype({"response": str})) == counts["count"].tolist()


def test_an_unused_lowest_rating_needs_the_scale():
    trials = RATINGS.assign(response=RATINGS["response"].clip(lower=2))
    with pytest.raises(hsdt.InputError, match=r"'2'.*may be unused.*scale="):
        hsdt.measures(trials)
    rates = hsdt.measures(trials, scale=range(1, 7))["measures"]["hit_rate"]
    is_hit = RATINGS[RATINGS["signal"] == 1].eval("yes = response > 3")
    assert rates.tolist() == is_hit.groupby("participant")["yes"].mean().tolist()


@pytest.mark.parametrize(
    ("counts", "scale"), [(BINARY_COUNTS, [1, 0]), (RATING_COUNTS, [6, 5, 4, 3, 2, 1])]
)
def test_a_reversed_scale_must_be_stated(counts, scale):
    table = counts.assign(response=scale[0] + scale[-1] - counts["response"])
    with pytest.raises(hsdt.InputError, match="reversed, or performance is below chance"):
        hsdt.measures(table)
    assert read_counts(table, scale=scale) == counts["count"].tolist()
    assert (hsdt.measures(table, scale=scale[::-1])["measures"]["d_prime"] < 0).all()


def test_chance_performance_and_worded_responses_need_no_scale():
    for seed in range(5):
        assert sum(read_counts(expand_counts(simulate_counts(6, seed, mean=0)))) == 800
    below_chance = BINARY.assign(response=BINARY["response"].map({1: "new", 0: "old"}))
    assert (hsdt.measures(below_chance)["measures"]["d_prime"] < 0).all()


def test_booleans_in_any_spelling_are_signal_and_response():
    table = BINARY.assign(
        signal=BINARY["signal"].map({1: "T", 0: "F"}),
        response=BINARY["response"].map({1: "y", 0: "N"}),
    )
    assert read_counts(table) == BINARY_COUNTS["count"].tolist()


@pytest.mark.parametrize("name", ["n", "Freq"])
def test_a_count_column_is_found_by_its_usual_name(name):
    table = RATING_COUNTS.rename(columns={"count": name}).drop(index=0)
    expected = [0, *RATING_COUNTS["count"][1:]]
    assert read_counts(table) == expected
    assert read_counts(table.assign(proportion=table[name] / 100)) == expected


@pytest.mark.parametrize("name", ["count", "n"])
@pytest.mark.parametrize("block_length", [200, 25])
def test_a_trial_counter_is_no_weight(name, block_length):
    table = BINARY.assign(**{name: BINARY.index % block_length + 1})
    assert read_counts(table) == BINARY_COUNTS["count"].tolist()


def test_a_trial_level_number_is_no_weight():
    numbers = np.random.default_rng(1).integers(2, 900, len(BINARY))
    table = BINARY.assign(item=BINARY.index % 200, frequency=numbers)
    assert read_counts(table) == BINARY_COUNTS["count"].tolist()
    with pytest.raises(hsdt.InputError, match="look like single trials"):
        read_counts(BINARY.assign(count=numbers))


def test_signs_distinguish_labels():
    table = BINARY.assign(
        signal=BINARY["signal"].map({1: "CS+", 0: "CS-"}),
        response=BINARY["response"].map({1: "+", 0: "-"}),
    )
    assert read_counts(table, noise="cs-", scale=["-", "+"]) == BINARY_COUNTS["count"].tolist()


@pytest.mark.parametrize("label", ["lures", "lrue", "new"])
def test_a_variant_of_a_noise_label_is_refused(label):
    signal = BINARY["signal"].map({1: "target", 0: "lure"})
    table = BINARY.assign(signal=signal.mask((signal == "lure") & (BINARY.index < 20), label))
    with pytest.raises(hsdt.InputError, match=f"'{label}' .*resembles the noise label 'lure'"):
        read_counts(table, noise="lure")
    assert read_counts(table, noise=["lure", label]) == BINARY_COUNTS["count"].tolist()


def test_similar_signal_labels_are_read_when_they_are_frequent():
    table = BINARY.assign(signal=[f"level {s * (1 + i % 2)}" for i, s in BINARY["signal"].items()])
    assert read_counts(table, noise="Level_0") == BINARY_COUNTS["count"].tolist()


def test_tree_categories_may_differ_in_sign():
    equations = "t R+ p\nt R- (1-p)"
    table = pd.DataFrame({"category": ["R-", "r+"], "count": [3, 7]})
    assert read_counts(table, "m.eqn", equations=equations) == [7, 3]


@pytest.mark.parametrize(
    "table",
    [
        BINARY.loc[BINARY.index.repeat(1 + (BINARY["participant"] == 2))],
        pd.concat([BINARY.reset_index()] * 2).sample(frac=1, random_state=1),
    ],
    ids=["adjacent", "shuffled"],
)
def test_doubled_trials_are_refused(table):
    with pytest.raises(hsdt.InputError, match="all there twice"):
        read_counts(table)


def test_a_row_of_totals_is_no_participant():
    table = pd.DataFrame(
        [["P1", 8, 2, 3, 7], ["P2", 9, 1, 2, 8], ["Total", 17, 3, 5, 15]],
        columns=["participant", "hits", "misses", "false_alarms", "correct_rejections"],
    )
    with pytest.raises(hsdt.InputError, match=r"'Total' \(row 3.*summary of the other rows"):
        read_counts(table)
    assert read_counts(table[2:]) == [15, 5, 3, 17]


def test_a_final_period_makes_no_new_level():
    study = np.array(["deep study", "Deep  study.", "shallow", "deep study"])[BINARY.index % 4]
    levels = hsdt.measures(BINARY.assign(study=study), by="study")["measures"]["study"]
    assert set(levels) == {"deep study", "shallow"}


def test_an_empty_formula_column_is_named():
    with pytest.raises(hsdt.InputError, match="'study' is empty"):
        read_counts(BINARY.assign(study=None), formulas="mean ~ study")
    with pytest.raises(hsdt.InputError, match="'study' is empty"):
        hsdt.measures(BINARY.assign(study=None), by="study")


def test_none_is_a_missing_response():
    table = replace_responses(CHOICES.astype({"response": object}), "None", 7)
    analysis = hsdt.prepare("rdm", table)
    assert analysis.specification.family.task.responses == ("0", "1")
    assert analysis.dataset.account.trials_excluded == {"no response": 7}
    stated = hsdt.prepare("rdm", table, scale=["0", "1", "none"])
    assert stated.dataset.account.trials_excluded == {}


@pytest.mark.parametrize(
    ("code", "row_count", "dropped"),
    [
        ("2", 50, []),
        ("2", 2, ["stimulus"]),
        ("timeout", 50, ["stimulus"]),
        ("-1", 50, ["stimulus"]),
    ],
)
def test_a_code_is_no_accumulator(code, row_count, dropped):
    table = replace_responses(CHOICES.astype({"response": object}), code, row_count)
    with pytest.raises(hsdt.InputError, match=rf"'{code}' \(row 1 .*scale="):
        hsdt.prepare("rdm", table.drop(columns=dropped))


def test_three_responses_are_three_accumulators():
    table = hsdt.simulate("rdm", {}, participants=2, trials=60, ratings=3)
    for trials in (table, table.drop(columns="stimulus")):
        assert hsdt.prepare("rdm", trials).specification.family.task.responses == ("1", "2", "3")


def test_choices_without_an_error_have_both_boundaries():
    table = CHOICES[["participant", "rt"]].assign(accuracy=1)
    analysis = hsdt.prepare("ddm", table)
    assert analysis.specification.family.task.responses == ("error", "correct")
    assert set(analysis.dataset.trials["response"]) == {"correct"}


def build_layout(layout, rng):
    """A model, a table with missing values, the options to read it, and its number of trials."""
    if layout == "choices":
        table = CHOICES.assign(rt=CHOICES["rt"].mask(rng.random(len(CHOICES)) < 0.1))
        return "rdm", table, {"window": [0.3, 1.5]}, len(table)
    if layout == "trials":
        response = BINARY["response"].mask(rng.random(len(BINARY)) < 0.1)
        return "evsd", BINARY.assign(response=response), {}, len(BINARY)
    if layout == "counts":
        return "evsd", RATING_COUNTS, {}, 800
    if layout == "wide":
        table = RATING_COUNTS.pivot(
            index=["participant", "signal"], columns="response", values="count"
        )
        return "evsd", table.add_prefix("n_").reset_index(), {"wide": "n_{response}"}, 800
    table = hsdt.simulate("quad", {}, participants=4, trials=10)
    return (
        "quad",
        table.pivot(index="participant", columns="category", values="count").reset_index(),
        {},
        320,
    )


@given(st.sampled_from(["trials", "counts", "wide", "trees", "choices"]), st.integers(0, 1000))
def test_every_row_and_trial_is_used_or_excluded(layout, seed):
    rng = np.random.default_rng(seed)
    model, table, options, trial_count = build_layout(layout, rng)
    excluded, _, first, second = rng.permutation(table["participant"].unique())
    table = table.assign(group=table["participant"].map({excluded: "a", first: "a", second: "b"}))
    formula = {"rdm": "threshold", "evsd": "criterion", "quad": "D"}[model] + " ~ group"
    table = table.reindex([*table.index, *range(-int(rng.integers(3)), 0)])  # adds empty rows
    analysis = hsdt.prepare(model, table, exclude=[excluded], formulas=formula, **options)
    account = analysis.dataset.account
    assert (
        account.rows_read == len(table) == account.rows_used + sum(account.rows_excluded.values())
    )
    assert account.trials_read == trial_count
    assert account.trials_used == analysis.counts()["trials"]
    assert account.trials_used + sum(account.trials_excluded.values()) == trial_count
    assert account.participants_used == account.participants_read - 2


def test_measures_and_recover_carry_the_account():
    table = replace_responses(RATINGS, None, 5)
    recovered = hsdt.recover(["evsd", "uvsd"], table, sets=1, starts=1, progress=False)
    for result in (hsdt.measures(table), recovered):
        assert result.account.trials_excluded == {"no response": 5}
        assert result.account.trials_used == 795
