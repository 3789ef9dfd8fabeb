"""Input that could be misread in silence gives the clean file's result, or an error."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hsdt
from hsdt.data.account import Account
from hsdt.data.iat import read_iat
from hsdt.data.repeats import check_repeated_blocks
from hsdt.data.sources import Inputs
from hsdt.data.times import read_times

TRIALS = hsdt.simulate_iat(4, trials=30, lapse=0).assign(correct=lambda t: (t.index % 7 > 0) * 1)
RETEST = hsdt.simulate_iat(4, trials=30, lapse=0, seed=2).assign(correct=1)
PARTICIPANTS = pd.DataFrame({"participant": [1, 2, 3, 4], "group": list("aabb")})
NUMBERED = TRIALS.assign(block=np.where(TRIALS["block"] == "compatible", 3, 6))
NUMBERED_BLOCKS = {"compatible": "3", "incompatible": "6"}


def read_trials(source, **options):
    trials = read_iat(Inputs(source, **options)).trials
    return trials.astype({"participant": str, "response": str}).reset_index(drop=True)


def assert_reads_as_clean(source, **options):
    pd.testing.assert_frame_equal(read_trials(source, **options), read_trials(TRIALS))


def create_iatgen_table(*question_numbers):
    """Three responses. The k-th IAT has incompatible times 100 k ms slower than compatible."""
    cells = {}
    for number, first_question in enumerate(question_numbers, 1):
        for block in (3, 4, 6, 7):
            delay = 100 * number * (block > 5)
            times = [500 + 10 * block + delay, 600 + delay, 700 - 10 * block + delay]
            cell = "".join(f"1C{time}," for time in times) + "END"
            cells[f"Q{first_question + block} RP{block}"] = [cell] * 3
    return pd.DataFrame({"ResponseId": ["R_1", "R_2", "R_3"], **cells})


@settings(max_examples=10)
@given(seed=st.integers(0, 10**6), file_count=st.integers(1, 3), title_count=st.integers(0, 2))
def test_rows_read_equal_rows_used_plus_excluded(tmp_path_factory, seed, file_count, title_count):
    rng, directory = np.random.default_rng(seed), tmp_path_factory.mktemp("trials")
    (directory / "notes.docx").write_text("")
    row_count = trial_count = 0
    for index in range(file_count):
        table = hsdt.simulate_iat(3, trials=40, seed=seed + index)
        size = len(table)
        table = table.assign(
            participant=table["participant"] + 10 * index,
            block=table["block"].mask(rng.random(size) < 0.1, "concept"),
            rt_ms=table["rt_ms"].mask(rng.random(size) < 0.1, rng.choice([0, 6000, 12000], size)),
            correct=rng.choice([1, 0, np.nan], size, p=[0.9, 0.05, 0.05]),
            topic=rng.choice(["race", "age"], size, p=[0.8, 0.2]),
            screen=rng.choice(["trial", "break"], size, p=[0.9, 0.1]),
        )
        header, *lines = table.to_csv(index=False).splitlines()
        for extra_line in rng.choice([header, "", ",,,"], rng.integers(4)):
            lines.insert(rng.integers(len(lines)), extra_line)
        text = "\n".join([*["My study"] * title_count, header, *lines, ""])
        (directory / f"{index}.csv").write_text(text)
        row_count += title_count + len(lines)
        trial_count += (table["topic"] == "race").sum()
    options = {"topic": "race", "skip": {"screen": "break"}}
    analysis = hsdt.prepare_iat(directory, exclude=[1], **options)
    assert analysis.dataset.account.trials_used == len(analysis.dataset.trials)
    for account in (analysis.dataset.account, hsdt.dscores(directory, **options).account):
        assert (len(account.sources), list(account.skipped_sources)) == (file_count, ["notes.docx"])
        assert row_count == account.rows_read
        assert row_count == account.rows_used + sum(account.rows_excluded.values())
        assert trial_count == account.rows_used == account.trials_read
        assert trial_count == account.trials_used + sum(account.trials_excluded.values())
        assert Account.from_record(json.loads(json.dumps(account.to_record()))) == account


def test_quad_accounts_for_single_task_trials_and_unknown_accuracy():
    trials = TRIALS.assign(stimulus=np.resize(["target1", "good", "target2", "bad"], len(TRIALS)))
    trials = trials.assign(correct=trials["correct"].mask(trials.index == 9))
    trials.loc[:2, "block"] = "concept"
    account = hsdt.prepare("quad", trials).dataset.account
    assert account.trials_excluded == {"block not modelled": 3, "no correct": 1}
    assert (account.trials_read, account.trials_used) == (240, 236)


def test_skipped_files_and_sheets_are_named_except_in_reports(tmp_path):
    (tmp_path / "late").mkdir()
    (tmp_path / "late/5.csv").write_text("")
    workbook = openpyxl.Workbook()
    for row in [list(TRIALS), *TRIALS.to_numpy().tolist()]:
        workbook.active.append(row)
    workbook.active["XFD1048576"] = " "  # a used range of 17 billion cells
    workbook.create_sheet("lab2").append(["Who", "Pairing", "Time"])
    workbook.save(tmp_path / "t.xlsx")
    account = hsdt.dscores(tmp_path).account
    assert (account.rows_read, account.trials_used) == (240, 240)
    assert "late/5.csv" in str(account) and "t.xlsx [lab2]" in str(account)
    assert "5.csv" not in "".join(account.format_lines(include_names=False))


TEXT = TRIALS[["participant", "block", "response", "correct", "rt_ms"]].to_csv(index=False)
CLEAN_TEXT = TRIALS.to_csv(index=False)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN_TEXT.rstrip("\n"),
        TRIALS.astype({"participant": float, "correct": float}).to_csv(float_format="%e"),
        TRIALS.assign(**{"notes, if any": ""}).to_csv(index=False, sep=";"),
        TRIALS.assign(note="one, two,\nthree").to_csv(index=False),
        "".join("\ufeff" + rows.to_csv(index=False) for _, rows in TRIALS.groupby("participant")),
    ],
    ids=[
        "no final newline",
        "exponents",
        "comma in header",
        "multi-line cells",
        "byte-order marks",
    ],
)
def test_text_variant_reads_as_clean(tmp_path, text):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    assert_reads_as_clean(tmp_path / "t.csv")


@pytest.mark.parametrize("cut_length", [3, 4, 6, 10])
def test_truncated_last_row_is_refused(tmp_path, cut_length):
    (tmp_path / "t.csv").write_text(TEXT[:-cut_length])
    with pytest.raises(hsdt.InputError, match=r"truncated.*line 241"):
        read_trials(tmp_path / "t.csv")


@pytest.mark.parametrize("distance", [1, 40])
def test_unclosed_quote_is_refused(tmp_path, distance):
    notes = pd.Series("", TRIALS.index).mask(TRIALS.index.isin([5, 5 + distance]), "@late")
    text = TRIALS.assign(note=notes).to_csv(index=False, sep="\t").replace("@", '"')
    (tmp_path / "t.tsv").write_text(text)
    with pytest.raises(hsdt.InputError, match=rf"unclosed quote.*line 7.*next {distance} rows"):
        read_trials(tmp_path / "t.tsv")


def test_spss_labels_name_levels_but_never_replace_numbers(tmp_path):
    table = PARTICIPANTS.assign(group=[2, 2, 1, 1], explicit=[-1, 0, 1, 1], age=[1, 2, 3, 5])
    labels = {
        "group": {1: "trained", 2: "control"},
        "explicit": {-1: "prefer A", 0: "neither", 1: "prefer B"},
        "age": {1: "youngest", 5: "oldest"},
    }
    pyreadstat.write_sav(table, tmp_path / "p.sav", variable_value_labels=labels)
    formula = "ease ~ group + numeric(age)"
    dataset = hsdt.prepare_iat(TRIALS, participants=tmp_path / "p.sav", formulas=formula).dataset
    assert dataset.measures["explicit"].tolist() == [-1, 0, 1, 1]
    assert dataset.trials["age"].unique().tolist() == [1, 2, 3, 5]
    assert dataset.trials["group"].cat.categories.tolist() == ["trained", "control"]


@pytest.mark.parametrize("labels", [{1: "New", 4: "Old"}, {1: "z", 2: "y", 3: "x", 4: "w"}])
def test_spss_ratings_keep_their_codes(tmp_path, labels):
    counts = pd.DataFrame({"signal": [0] * 4 + [1] * 4, "response": [1, 2, 3, 4] * 2})
    counts["count"] = [40, 30, 20, 10, 5, 15, 30, 50]
    pyreadstat.write_sav(counts, tmp_path / "t.sav", variable_value_labels={"response": labels})
    measures = hsdt.measures(tmp_path / "t.sav", correction="none")["measures"]
    assert measures.loc[0, ["hit_rate", "false_alarm_rate"]].tolist() == pytest.approx([0.8, 0.3])


def test_usual_column_names_are_inferred_and_noted():
    names = {"participant": "Subject ID", "rt_ms": "Latency", "correct": "ACC"}
    trials = TRIALS.rename(columns=names).assign(id=TRIALS.index, accuracy=TRIALS.index / 300)
    assert_reads_as_clean(trials)
    assert "Column acc was read as correct." in read_iat(Inputs(trials)).notes


@pytest.mark.parametrize(
    "words",
    [("T", "F"), ("yes", "no"), (True, False), ("error", "correct"), ("f", None), (0.41, "None")],
)
def test_error_column_in_any_spelling(words):
    if words[0] == "f":  # the wrong key, of which f is one
        errors = pd.Series(np.resize(["f", "j"], len(TRIALS))).mask(TRIALS["correct"] == 1)
    else:
        errors = TRIALS["correct"].map(dict(enumerate(words)))
    assert_reads_as_clean(TRIALS.drop(columns="correct").assign(error=errors))


@pytest.mark.parametrize(
    ("scale", "code", "code_count", "is_missing"),
    [
        (1, 0, 1, True),
        (1, -999, 1, True),
        (1, 999, 1, False),
        (1, 999, 20, True),
        (1, 9999, 1, True),
        (0.001, 999, 1, True),
    ],
)
def test_missing_value_codes_among_times(scale, code, code_count, is_missing):
    times = (TRIALS["rt_ms"] * scale).mask(TRIALS.index < code_count, code)
    seconds, _ = read_times(pd.DataFrame({"rt": times}), TRIALS["participant"])
    assert seconds.isna().sum() == (code_count if is_missing else 0)


def test_zero_among_held_key_times_is_a_time():
    times = pd.Series([0, 1, 1, 2, *TRIALS["rt_ms"][4:]])
    assert read_times(pd.DataFrame({"rt": times}), TRIALS["participant"])[0][0] == 0


def test_block_with_mostly_missing_times_gives_no_score():
    tables = hsdt.dscores(TRIALS.assign(rt_ms=TRIALS["rt_ms"].mask(TRIALS.index < 16)))
    assert tables["dscores"]["d1"].isna().tolist() == [True, False, False, False]
    assert "over half" in tables["exclusions"].query("excluded == 'participant'")["reason"].item()


def test_identifiers_match_in_any_case_and_may_be_na():
    trials = TRIALS.replace({"participant": {1: "NA", 2: "JB", 3: "KL", 4: "MM"}})
    participants = PARTICIPANTS.assign(participant=["NA", "jb", "KL", "mm"])
    options = {"participants": participants, "formulas": "ease ~ group", "exclude": "kl"}
    trials = hsdt.prepare_iat(trials, **options).dataset.trials
    groups = trials.groupby("participant", observed=True)["group"].first().to_dict()
    assert groups == {"NA": "a", "JB": "a", "MM": "b"}


def test_column_in_both_files_is_accepted_where_they_agree():
    trials = TRIALS.merge(PARTICIPANTS)
    analysis = hsdt.prepare_iat(trials, participants=PARTICIPANTS, formulas="ease ~ group")
    assert analysis.dataset.account.participants_used == 4


TWO_RUNS = pd.concat([TRIALS.assign(run=1), RETEST.assign(run=2)])
BY_GROUP = {"formulas": "ease ~ group"}
REFUSED = {
    "no column 'block' or 'rt'": (TRIALS.drop(columns=["block", "rt_ms"]), {}),
    "'subject', 'id' may hold participant": (
        TRIALS.rename(columns={"participant": "subject"}).assign(id=TRIALS.index % 30),
        {},
    ),
    "neither 1 nor 0": (TRIALS.drop(columns="correct").assign(acc=TRIALS["correct"] + 1), {}),
    "slow for seconds": (TRIALS.assign(rt=TRIALS["rt_ms"] / 17).drop(columns="rt_ms"), {}),
    "30 rows from row 241.*from row 31": (pd.concat([TRIALS, TRIALS[30:60]]), {}),
    "whole IAT.*'run'": (TWO_RUNS.sample(frac=1, random_state=1), {}),
    "whole IAT.*'measured'": (TWO_RUNS.rename(columns={"run": "measured"}), {}),
    "further attempt": (TRIALS.assign(trial=TRIALS.index // 2, attempt=TRIALS.index % 2), {}),
    "No trial belongs to topic": (TRIALS, {"topic": "race"}),
    "matches the excluded participant '5'": (TRIALS, {"exclude": [1, 5]}),
    'matches blocks=."incompatible": "8"': (
        NUMBERED,
        {"blocks": {"compatible": "3", "incompatible": ["6", "8"]}},
    ),
    'matches skip=."response": "c"': (TRIALS, {"skip": {"response": "c"}}),
    "applies only to a Project Implicit": (TRIALS, {"compatible": "A/B"}),
    "labels are positions": (
        NUMBERED.assign(order=TRIALS["participant"] % 2),
        {"blocks": NUMBERED_BLOCKS},
    ),
    "may be a level": (TRIALS.assign(group=np.resize(["NA", "PA"], len(TRIALS))), BY_GROUP),
    "in both the trials and this file": (
        TRIALS.assign(group="target"),
        BY_GROUP | {"participants": PARTICIPANTS},
    ),
    "'P 4'.*their 'P4' has no row": (
        TRIALS.assign(participant="P" + TRIALS["participant"].astype(str)),
        {"participants": pd.DataFrame({"participant": ["P1", "P2", "P3", "P 4"]})},
    ),
    "Did you mean 'formulas'": (TRIALS, {"formula": "ease ~ group"}),
    "must list identifiers": (TRIALS, {"exclude": [[1]]}),
    "are not D-scores": (TRIALS, {"participants": PARTICIPANTS.assign(D1=[1, 2, 2, 1])}),
    "'-99.0'.*missing-value code": (
        TRIALS,
        {"participants": PARTICIPANTS.assign(explicit=[1, 2, -3, -99])},
    ),
    "outcome 'explicit'": (TRIALS, {"participants": PARTICIPANTS, "outcomes": "explicit"}),
    "cannot be regressed": (
        TWO_RUNS,
        {"participants": PARTICIPANTS.assign(age=20), "outcomes": "age", "formulas": "ease ~ run"},
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_ambiguous_or_unmatched_input_is_refused(message):
    trials, options = REFUSED[message]
    with pytest.raises(hsdt.InputError, match=message):
        hsdt.prepare_iat(trials, **options)


def test_each_remedy_for_two_runs_works():
    assert_reads_as_clean(TWO_RUNS, columns={"run": "run"})
    assert_reads_as_clean(TWO_RUNS, columns={"topic": "run"}, topic="1")
    assert len(read_trials(TWO_RUNS, columns={"run": "participant"})) == len(TWO_RUNS)


def test_topic_selects_a_file_by_name(tmp_path):
    TRIALS.to_csv(tmp_path / "race.csv", index=False)
    RETEST.to_csv(tmp_path / "age.csv", index=False)
    assert_reads_as_clean(tmp_path, topic="Race")


def test_unmatched_names_are_listed_for_a_study():
    dataset = hsdt.prepare_iat(TRIALS, exclude=[1, 5], allow_unmatched=True).dataset
    assert dataset.unmatched == ("the excluded participant '5'",)


def test_fixed_block_order_is_noted_only_where_it_is_fixed():
    assert "same pairing first" in hsdt.dscores(NUMBERED, blocks=NUMBERED_BLOCKS).summary
    counterbalanced = pd.concat([NUMBERED[:120], NUMBERED[120:][::-1]])
    assert "same pairing first" not in hsdt.dscores(counterbalanced, blocks=NUMBERED_BLOCKS).summary


@given(seed=st.integers(0, 10**6), accuracy=st.floats(0.5, 1), is_sorted=st.booleans())
def test_binary_trials_that_recur_by_chance_are_not_duplicates(seed, accuracy, is_sorted):
    rng = np.random.default_rng(seed)
    signal = np.tile(rng.integers(2, size=100), 20)  # one stimulus order in every block
    table = pd.DataFrame({"signal": signal, "response": signal ^ (rng.random(2000) > accuracy)})
    if is_sorted:
        table = table.sort_values(["signal", "response"])
    assert check_repeated_blocks(table, table) == []
    block = pd.DataFrame(rng.integers(2, size=(60, 2)), columns=table.columns)
    table = pd.concat([table, block, block], ignore_index=True)
    with pytest.raises(hsdt.InputError, match="more than once"):
        check_repeated_blocks(table, table)


def test_times_that_recur_under_another_trial_number_are_kept_and_noted():
    trials = pd.concat([TRIALS, TRIALS[30:60]]).assign(trial=range(270))
    account = hsdt.dscores(trials).account
    assert account.trials_used == 270
    assert "30 rows from row 241 repeat those from row 31" in str(account)


def test_unused_columns_change_nothing():
    task = np.resize(["target", "attribute"], len(TRIALS))
    assert_reads_as_clean(TRIALS.assign(task=task, keys=[["e", "i"]] * len(TRIALS), session=1))


@pytest.mark.parametrize("is_renamed", [False, True])
def test_each_iatgen_iat_is_a_topic(is_renamed):
    table = create_iatgen_table(0, 80)
    if is_renamed:
        table.columns = table.columns.str.replace(r"(Q8.) .*", r"\1", regex=True)
    with pytest.raises(hsdt.InputError, match=r"iat1.*iat2"):
        hsdt.dscores(table)
    for topic, expected_delay in {"iat1": 0.1, "iat2": 0.2}.items():
        means = read_iat(Inputs(table, topic=topic)).trials.groupby("block")["rt"].mean()
        assert means["incompatible"] - means["compatible"] == pytest.approx(expected_delay)


@pytest.mark.parametrize("statuses", [[0, 1, 0], ["IP Address", "Survey Preview", "IP Address"]])
def test_qualtrics_preview_is_excluded(statuses):
    tables = hsdt.dscores(create_iatgen_table(0).assign(Status=statuses))
    assert tables["exclusions"].to_numpy().tolist() == [
        ["R_2", "participant", "survey preview", 12]
    ]
