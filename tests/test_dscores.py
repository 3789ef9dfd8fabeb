"""Real exports, read as they are, against the D-scores that came with them."""

import io
import tarfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import run

import hsdt
from hsdt.classical.dscores import split_half_reliability

TRIALS = hsdt.simulate_iat(4, trials=30, ease=-0.3).assign(
    correct=lambda t: (t.index % 7 > 0) * 1,
    phase=lambda t: np.where(t.index % 30 < 10, "practice", "test"),
)
PSYCHOPY = {
    "columns": {
        "block": "target1+blocks.thisN",
        "rt": "requiredResponse.rt",
        "error": "feedbackResponse.rt",
        "response": "requiredResponse",
    },
    "blocks": {
        "compatible": "Chinese* [2356]",
        "incompatible": ["Insect [2356]", "Bloemen [2356]"],
        "practice": "* [25]",
    },
}


def scores(source, **options):
    return hsdt.dscores(source, **options)["dscores"].set_index("participant")


def test_chocolate_d1_to_d6(shared):
    folder = shared / "implicitmeasures_chocolate"
    blocks = ["compatible=*.iat.Milkbad", "incompatible=*.iat.Milkgood", "practice=practice.*"]
    finished = run("dscore", folder / "trials.csv.gz", *(f"--block={block}" for block in blocks))
    ours = pd.read_csv(io.StringIO(finished.stdout), index_col="participant")
    theirs = pd.read_csv(folder / "reference_d1_d6.csv", index_col="participant")
    assert list(ours) == ["d1", "d2", "d3", "d4", "d5", "d6"]
    np.testing.assert_allclose(ours, theirs.loc[ours.index], atol=1e-9, rtol=0)
    assert len(ours) == 162
    with pytest.raises(hsdt.InputError, match=r"test\.iat\.Milkbad.*blocks="):
        scores(folder / "trials.csv.gz")


def test_inquisits_own_d(shared):
    for file in sorted(shared.glob("inquisit_shared_features/*.tsv.gz")):
        rows = pd.read_csv(file, sep="\t", dtype={"subject": str})
        first_runs = rows[rows["time"] == rows.groupby("subject")["time"].transform("first")]
        theirs = first_runs.groupby("subject")["expressions.d"].last()
        ours = scores(file)["d1"].dropna()
        assert len(ours) > 0.9 * len(theirs)
        np.testing.assert_allclose(ours, theirs[ours.index], atol=5e-5, rtol=0)


def test_a_second_run_and_an_aborted_one_are_recorded(shared):
    folder = shared / "inquisit_shared_features"
    tables = hsdt.dscores(folder / "study4_iat_after.tsv.gz")
    left_out = tables["exclusions"].set_index(["participant", "reason"])["trials"]
    assert left_out["225", "a later run under the same identifier"] == 180
    assert tables["dscores"].set_index("participant").loc["473"].isna().all()
    assert run("dscore", folder / "native_test_run.dat").returncode == 2


def test_iatgen_in_both_header_styles(shared):
    theirs = pd.read_csv(shared / "iatgen_small/reference.csv")["D"]
    np.testing.assert_allclose(
        scores(shared / "iatgen_small/iat_small.csv")["d1"], theirs, atol=1e-6
    )
    analysis = hsdt.prepare_iat(
        shared / "iatgen_qualtrics_homevalue/Allcases_comp.csv", formulas="ease ~ order"
    )
    trials, left_out = analysis.dataset.trials, analysis.dataset.exclusions
    assert set(trials) == {"participant", "block", "rt", "order"}
    assert len({*trials["participant"], *left_out["participant"]}) == 207


@given(
    st.lists(st.sampled_from(["1C500", "12X734", ",", ",", "END", "x"]), max_size=12).map("".join)
)
def test_a_damaged_iatgen_block_costs_only_that_participant(text):
    blocks = {f"Q{n} RP{n}": [f"1C{500 + 40 * n},2X700,3C650,END"] * 2 for n in (3, 4, 6, 7)}
    table = pd.DataFrame({"ResponseId": ["R_1", "R_2"], **blocks})
    table.loc[1, "Q4 RP4"] = text
    found = scores(table)["d1"]
    assert found["R_1"] == scores(table[:1])["d1"]["R_1"]
    if not text.endswith(",END"):
        assert np.isnan(found["R_2"])


def test_project_implicit_needs_the_pairing_and_follows_it(shared):
    file = shared / "project_implicit_math_gender/IATData.csv.gz"
    with pytest.raises(hsdt.InputError, match=r"Math/Male.*compatible="):
        scores(file)
    ours = scores(file, compatible="male/math")
    pd.testing.assert_frame_equal(ours, -scores(file, compatible="Math/Female"))
    rows = pd.read_csv(file).query("BLOCK_NUMBER in (2, 3, 5, 6)")
    tidy = pd.DataFrame(
        {
            "participant": rows["SESSION_ID"],
            "block": np.where(
                rows["BLOCK_PAIRING_DEFINITION_S"].str.contains("Math/Male"),
                "compatible",
                "incompatible",
            ),
            "phase": np.where(rows["BLOCK_NUMBER"].isin([2, 5]), "practice", "test"),
            "correct": 1 - rows["TRIAL_ERROR"],
            "rt_ms": rows["TRIAL_LATENCY"],
        }
    )
    pd.testing.assert_frame_equal(ours, scores(tidy))
    order = hsdt.prepare_iat(file, compatible="Math/Male", formulas="ease ~ order").dataset.trials
    first = order.groupby("participant", observed=True)["order"].first() == "compatible first"
    stated = rows.groupby(rows["SESSION_ID"].astype(str))["isCongruentFirst"].first() == 1
    assert first.to_dict() == stated[first.index].to_dict()


def test_a_folder_of_psychopy_files(shared, tmp_path):
    with tarfile.open(shared / "psychopy_hussey/raw_csv.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    theirs = pd.read_csv(
        shared / "psychopy_hussey/reference_processed_data.csv", dtype={"participant": str}
    )
    ours = scores(tmp_path, **PSYCHOPY)["d1"]
    # The authors take the order from the identifier's parity, which two files contradict.
    against_parity = []
    for file in tmp_path.glob("*.csv"):
        opening = pd.read_csv(file, encoding="latin-1").query("`blocks.thisN` == 2").iloc[0]
        if opening["target1"].startswith("Chinese") == bool(opening["participant"] % 2):
            against_parity.append(str(opening["participant"]))
    assert sorted(against_parity) == ["1", "2"]
    ours[against_parity] *= -1
    np.testing.assert_allclose(ours[theirs["participant"]], theirs["D1"], atol=0.0051)


def test_a_mapping_that_matches_nothing_lists_the_labels():
    trials = hsdt.simulate_iat(2)
    trials["block"] = np.where(trials["block"] == "compatible", "rose", "wasp")
    with pytest.raises(hsdt.InputError, match=r"tulip.*The labels are 'rose', 'wasp'"):
        scores(trials, blocks={"compatible": "tulip", "incompatible": "wasp"})


def test_a_key_mashing_jspsych_run_cannot_be_scored(shared):
    columns = {"participant": "jspsych_id", "block": "iat_block"}
    with pytest.raises(hsdt.InputError, match="Nobody can be scored: over 10%"):
        scores(
            shared / "jspsych_layout_only/iat_html_trials.csv",
            columns=columns,
            blocks={"compatible": "3", "incompatible": "5"},
        )


def test_every_format_gives_the_same_scores(tmp_path):
    TRIALS.to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    TRIALS.to_parquet(tmp_path / "t.parquet")
    coded = TRIALS.assign(block=(TRIALS["block"] == "incompatible") * 1.0)
    pyreadstat.write_sav(
        coded,
        tmp_path / "t.sav",
        variable_value_labels={"block": {0: "compatible", 1: "incompatible"}},
    )
    (tmp_path / "each").mkdir()
    for participant, rows in TRIALS.groupby("participant"):
        rows.drop(columns="participant").to_csv(tmp_path / f"each/{participant}.tsv.gz", sep="\t")
    for name in ("t.xlsx", "t.parquet", "t.sav", "each"):
        pd.testing.assert_frame_equal(scores(tmp_path / name), scores(TRIALS))
    for name in ("t.xlsx", "t.parquet", "t.sav"):
        (tmp_path / name).write_bytes(b"damaged")
        with pytest.raises(hsdt.InputError, match="Cannot read it as"):
            scores(tmp_path / name)


@given(st.integers(0, 100))
def test_swapping_the_blocks_flips_every_score(seed):
    trials = TRIALS.assign(rt_ms=np.random.default_rng(seed).integers(320, 11_000, len(TRIALS)))
    swapped = trials.replace(
        {"block": {"compatible": "incompatible", "incompatible": "compatible"}}
    )
    pd.testing.assert_frame_equal(
        scores(trials), -scores(swapped.sample(frac=1, random_state=seed))
    )


def test_split_half_reliability_predicts_a_retest():
    long = hsdt.simulate_iat(1500, trials=80)
    test, retest = (hsdt.dscores(long[long.index % 80 // 40 == half]) for half in (0, 1))
    correlation = test["dscores"]["d1"].corr(retest["dscores"]["d1"])
    assert test["reliability"]["reliability"][0] == pytest.approx(correlation, abs=0.03)


def simulate_alternating_trials(rng, participant_count, target_sd=0.0):
    """Normal times whose block difference has a reliability of 0.8 over 40 trials a block."""
    effect = rng.normal(0, 0.1 * np.sqrt(4 * 2 / 40), (participant_count, 1, 1))
    target_effect = rng.normal(0, target_sd, (participant_count, 1, 1)) * (-1) ** np.arange(40)
    noise = rng.normal(0, np.sqrt(0.1**2 - target_sd**2), (participant_count, 2, 40))
    times = 1 + (effect + target_effect) * np.array([[-0.5], [0.5]]) + noise
    return pd.DataFrame(
        {
            "participant": pd.Categorical(np.repeat(np.arange(participant_count), 80)),
            "block": np.tile(np.repeat(["compatible", "incompatible"], 40), participant_count),
            "rt": times.ravel(),
        }
    )


def test_reliability_does_not_split_targets_from_attributes():
    trials = simulate_alternating_trials(np.random.default_rng(1), 600, target_sd=0.03)
    table = split_half_reliability(trials)
    assert table["reliability"][0] == pytest.approx(0.8, abs=0.04)  # odd and even trials give 0.45
    shuffled = trials.sample(frac=1, random_state=1)
    pd.testing.assert_frame_equal(table, split_half_reliability(shuffled))
    assert not table.equals(split_half_reliability(trials, seed=2))


def test_reliability_interval_covers_the_true_value(monkeypatch):
    monkeypatch.setattr("hsdt.classical.dscores._MAX_SPLITS", 10)
    rng = np.random.default_rng(1)
    rows = pd.concat(
        split_half_reliability(simulate_alternating_trials(rng, 50))[:1] for _ in range(150)
    )
    assert 0.89 <= ((rows["low"] < 0.8) & (rows["high"] > 0.8)).mean() <= 0.99


def test_a_fit_carries_the_d_scores(small_trials, small_fit):
    ours = small_fit.scores.set_index("participant")[["d1", "d6"]]
    pd.testing.assert_frame_equal(ours, scores(small_trials).loc[ours.index, ["d1", "d6"]])
