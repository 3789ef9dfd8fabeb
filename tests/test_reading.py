import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hsdt
from hsdt.data import formats
from hsdt.data.iat import read_iat
from hsdt.data.sources import Inputs
from hsdt.data.values import to_numbers

TRIALS = hsdt.simulate_iat(3, trials=25).replace({"participant": {2: "Zoë"}})
SECONDS = TRIALS.assign(rt=TRIALS["rt_ms"] / 1000).drop(columns="rt_ms")


def read(source, **options):
    return read_iat(Inputs(source, **options)).trials.astype({"participant": str, "response": str})


@given(
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from(["", "My IAT, wave 2\n\n", "\n\n", "sep=;\n"]),
    heading=st.sampled_from([str, str.upper, " {} ".format]),
    ending=st.sampled_from(["", "\n\n", "{0}{0}{0}\n"]),
    table=st.sampled_from([TRIALS, SECONDS]),
)
def test_a_file_as_people_save_it(
    tmp_path, separator, decimal, encoding, newline, title, heading, ending, table
):
    written = table.assign(block=table["block"].map(heading)).rename(columns=heading)
    text = (
        title
        + written.to_csv(sep=separator, decimal=decimal, index=False)
        + ending.format(separator)
    )
    (tmp_path / "t.csv").write_bytes(text.replace("\n", newline).encode(encoding))
    pd.testing.assert_frame_equal(read(tmp_path / "t.csv"), read(TRIALS))


@given(
    st.lists(st.integers(-(10**8), 10**8), min_size=1, max_size=20),
    st.sampled_from([",.", ".,", " ,"]),
)
def test_numbers_with_group_and_decimal_marks(hundredths, marks):
    written = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in hundredths]
    assert to_numbers(pd.Series(written)).tolist() == pytest.approx(np.divide(hundredths, 100))


@pytest.mark.parametrize("mark", ",.")
def test_a_thousands_mark_among_milliseconds(mark):
    assert to_numbers(pd.Series(["817", f"1{mark}234", "655"])).tolist() == [817, 1234, 655]


@given(
    st.binary(max_size=200) | st.text('participant,block;rt\n"1.\t', max_size=80).map(str.encode)
)
def test_junk_is_refused_with_a_message(tmp_path, content):
    (tmp_path / "junk.csv").write_bytes(content)
    with pytest.raises(hsdt.InputError):
        hsdt.prepare_iat(tmp_path / "junk.csv")


def test_milliseconds_in_rt_are_read_as_such_and_noted():
    dataset = read_iat(Inputs(TRIALS.rename(columns={"rt_ms": "rt"})))
    assert dataset.trials["rt"].tolist() == SECONDS["rt"].tolist()
    assert "milliseconds" in dataset.notes[0]


def test_mapped_columns_win_over_those_with_the_roles_name():
    renamed = SECONDS.rename(columns={"rt": "Time (s)", "participant": "ID"}).assign(
        rt_ms=1, participant=0
    )
    pd.testing.assert_frame_equal(
        read(renamed, columns={"rt": "Time (s)", "participant": "id"}), read(TRIALS)
    )


def test_pasted_files_may_repeat_their_header(tmp_path):
    (tmp_path / "t.csv").write_text(
        TRIALS[:50].to_csv(index=False) + TRIALS[50:].to_csv(index=False)
    )
    pd.testing.assert_frame_equal(read(tmp_path / "t.csv"), read(TRIALS))


def changed(column, value, rows=3):
    table = TRIALS.astype(object)
    table.loc[rows, column] = value
    return table


BAD = {
    "no column 'block'.*columns=.": TRIALS.drop(columns="block"),
    r"'rt_ms' has 'slow' \(line 5\)": changed("rt_ms", "slow"),
    "'-5'.*cannot be negative": changed("rt_ms", -5),
    "'inf'.*not a number": changed("rt_ms", np.inf),
    "'congruent'.*not an IAT block": changed("block", "congruent"),
    "nobody's": changed("participant", None),
    "more than two values": changed("response", "c"),
    "no column 'rt'; the columns are 'participant', 'block'": TRIALS.drop(columns="rt_ms"),
    "never changes": TRIALS.assign(rt_ms=800),
    "has no block": changed("block", None),
    "looks like seconds": SECONDS.rename(columns={"rt": "rt_ms"}),
    "one unit": changed("rt_ms", SECONDS["rt"], TRIALS["participant"] == 1),
    "more than once": pd.concat([TRIALS, TRIALS]),
    "at least 2 participants": TRIALS[TRIALS["participant"] == 1],
    "one response throughout": TRIALS.assign(response="a"),
    "several topics": TRIALS.assign(topic=TRIALS.index % 2),
    "neither 1 nor 0": TRIALS.assign(correct=2),
    "Two columns are named 'block'": TRIALS.assign(Block="concept"),
    "no rows": TRIALS[:0],
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_names_its_cause(message, tmp_path):
    BAD[message].to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(hsdt.InputError, match=message):
        hsdt.prepare_iat(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "empty"),
        ("t.csv.gz", gzip.compress(TRIALS.to_csv().encode())[:-30], "cut short"),
        ("t.csv", b"participant,block,rt\n1,compatible,0,75\n", "Line 2 has more values"),
    ],
    ids=["empty", "truncated", "unquoted decimal comma"],
)
def test_a_damaged_file_is_named(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(hsdt.InputError, match=f"{name}: .*{message}"):
        hsdt.prepare_iat(tmp_path / name)


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 1000)
    TRIALS.to_csv(tmp_path / "t.csv.gz")
    with pytest.raises(hsdt.InputError, match="holds over"):
        hsdt.prepare_iat(tmp_path / "t.csv.gz")


def test_one_identifier_in_two_files_needs_a_formula_that_tells_them_apart(tmp_path):
    files = [tmp_path / "pre.csv", tmp_path / "post.csv"]
    for seed, file in enumerate(files):
        hsdt.simulate_iat(3, seed=seed).to_csv(file, index=False)
    with pytest.raises(hsdt.InputError, match="more than one file"):
        hsdt.prepare_iat(files)
    contrasts = hsdt.prepare_iat(files, formulas="ease ~ file").contrasts
    assert "ease: file post - pre" in [contrast.name for contrast in contrasts]


def test_files_with_different_columns_are_refused():
    other = hsdt.simulate_iat(2).assign(participant=lambda t: t["participant"] + 10, correct=1)
    with pytest.raises(hsdt.InputError, match="no column 'correct', which another file has"):
        hsdt.prepare_iat([TRIALS, other])


def test_every_exclusion_is_recorded_and_no_other_column_is_kept():
    trials = hsdt.simulate_iat(7, trials=20, lapse=0).assign(correct=1, email="x", group="a")
    trials = trials.astype({"rt_ms": float})
    who = trials["participant"]
    trials.loc[[0, 1], "correct"] = 0
    trials.loc[[2, 3, 4, 5, 6], "rt_ms"] = [199, 200, 5000, 5001, np.nan]
    trials.loc[7, "block"] = "concept"
    trials.loc[40:44, "rt_ms"] = 299
    trials.loc[(who == 3) & (trials["block"] == "compatible"), "response"] = "a"
    trials.loc[who == 5, "group"] = None
    trials.loc[who == 6, "group"] = "b"
    trials = trials[(who != 4) | (trials["block"] == "compatible")]
    dataset = hsdt.prepare_iat(trials, formulas="ease ~ group").dataset
    assert sorted(map(tuple, dataset.exclusions.to_numpy())) == [
        ("1", "trials", "block not modelled", 1),
        ("1", "trials", "error", 2),
        ("1", "trials", "no rt", 1),
        ("1", "trials", "over 5000 ms", 1),
        ("1", "trials", "under 200 ms", 1),
        ("2", "participant", "over 10% of combined-block trials under 300 ms", 40),
        ("3", "participant", "one response throughout a block", 40),
        ("4", "participant", "no usable trial in a combined block", 20),
        ("5", "participant", "no group", 40),
    ]
    assert len(dataset.trials) + dataset.exclusions["trials"].sum() == len(trials)
    assert set(dataset.trials) == {"participant", "block", "rt", "response", "group"}


def test_the_participants_file_is_matched_by_topic(shared):
    pilot = shared / "ideology2_pilot"
    people = pd.read_csv(pilot / "participants.csv").query("topic == 'blackwhite'")
    analysis = hsdt.prepare_iat(
        pilot / "trials/blackwhite.csv.gz",
        participants=pilot / "participants.csv",
        formulas="ease ~ numeric(explicit)",
    )
    found = analysis.dataset.trials.groupby("participant", observed=True)["explicit"].first()
    expected = people.set_index(people["participant"].astype(str))["explicit"].dropna()
    assert found.to_dict() == expected.to_dict()


def test_identifiers_keep_their_zeros_and_match_a_file_that_lost_them(tmp_path):
    names = {1: "007", 2: "010", 3: "10", 4: "1.10", 5: "1.1", 6: "08"}
    trials = hsdt.simulate_iat(6, trials=25).replace({"participant": names})
    trials.to_csv(tmp_path / "t.csv", index=False)
    people = pd.DataFrame({"participant": [7, 10], "explicit": [1.0, 2.0]})
    dataset = hsdt.prepare_iat(tmp_path / "t.csv", participants=people, exclude=[8]).dataset
    assert set(dataset.trials["participant"]) == {"007", "010", "10", "1.10", "1.1"}
    assert dataset.measures["explicit"].to_dict() == {"007": 1, "10": 2}


def test_thousands_points_among_milliseconds_in_a_file(tmp_path):
    marked = TRIALS.assign(rt_ms=[f"{time:,}".replace(",", ".") for time in TRIALS["rt_ms"]])
    marked.to_csv(tmp_path / "t.csv", sep=";", index=False)
    pd.testing.assert_frame_equal(read(tmp_path / "t.csv"), read(TRIALS))


@given(st.text(st.characters(min_codepoint=0xA1, categories=["L", "S", "P"]), min_size=1))
def test_valid_utf8_is_read_as_that(tmp_path, text):
    (tmp_path / "t.csv").write_text(f"participant,group\nP1,{text}2.25\n", "utf-8")
    assert text in formats.read_text(tmp_path / "t.csv", 10_000)


def test_a_sheet_of_notes_is_passed_over_but_two_of_trials_are_refused(tmp_path):
    def workbook(first):
        with pd.ExcelWriter(tmp_path / "t.xlsx") as writer:
            first.to_excel(writer, sheet_name="first", index=False)
            TRIALS.to_excel(writer, sheet_name="trials", index=False)
        return tmp_path / "t.xlsx"

    notes = pd.DataFrame({"column": ["participant", "block"], "meaning": ["who", "the pairing"]})
    pd.testing.assert_frame_equal(read(workbook(notes)), read(TRIALS))
    with pytest.raises(hsdt.InputError, match="Several sheets"):
        read(workbook(TRIALS))
