"""The Python names, keywords and result attributes that the manual of 0.3.1 shows."""

import inspect
import shutil

import pandas as pd
import pytest
from matplotlib.figure import Figure

import hsdt
from compatibility.harness import INPUT_DIRECTORY, copy_stored_directory, load_snapshot

FUNCTIONS = load_snapshot("functions")
IAT = pd.read_csv(INPUT_DIRECTORY / "iat.csv")
PARTICIPANTS = pd.read_csv(INPUT_DIRECTORY / "participants.csv")
RATINGS = pd.read_csv(INPUT_DIRECTORY / "ratings.csv")
CHOICES = pd.read_csv(INPUT_DIRECTORY / "choices.csv")


@pytest.fixture(scope="module")
def stored_fits(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stored")
    names = ("iat_converged", "pooled", "uvsd", "eqn", "ddm")
    return {name: hsdt.load(copy_stored_directory(name, directory)) for name in names}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_accepts_its_arguments(name):
    expected, signature = FUNCTIONS[name], inspect.signature(getattr(hsdt, name))
    signature.bind(*expected["required"])
    signature.bind(*expected["required"], *expected["optional"])
    signature.bind(*expected["required"], **dict.fromkeys(expected["keywords"]))


def test_bad_input_raises_input_error():
    with pytest.raises(hsdt.InputError, match="block"):
        hsdt.prepare_iat(IAT.drop(columns="block"))


def test_fit_has_the_documented_attributes(stored_fits):
    fit = stored_fits["iat_converged"]
    assert isinstance(fit, hsdt.Fit)
    assert fit.contrasts["score"].tolist() == ["caution", "ease", "nondecision"]
    assert fit.reliability["reliability"].between(0, 1).tolist() == [True] * 3
    assert {"threshold", "drift", "nondecision"} <= set(fit.parameters["parameter"])
    assert fit.scores["participant"].nunique() == 12
    assert len(fit.trials) + fit.exclusions["trials"].sum() == len(IAT)
    assert fit.diagnostics["converged"] is True
    assert fit.specification["model"] == "iat"
    assert fit.provenance["seed"] == 1
    assert stored_fits["pooled"].goodness["participant"].tolist() == ["pooled"]
    assert 0.1 in set(stored_fits["ddm"].quantiles["quantile"])


@pytest.mark.parametrize(
    ("plot_name", "fit_name"),
    [
        ("contrasts", "iat_converged"),
        ("scores", "iat_converged"),
        ("time_distributions", "ddm"),
        ("quantile_probability", "ddm"),
        ("deltas", "ddm"),
        ("roc", "uvsd"),
        ("evidence", "uvsd"),
        ("shares", "eqn"),
    ],
)
def test_plot_returns_a_figure_with_data(stored_fits, plot_name, fit_name):
    figure = getattr(hsdt.plots, plot_name)(stored_fits[fit_name])
    assert isinstance(figure, Figure)
    assert any(axes.has_data() for axes in figure.axes)


def test_iat_keywords_reach_the_fit():
    trials = IAT.rename(columns={"rt_ms": "latency"}).assign(topic="flowers", kind="trial")
    trials["block"] = trials["block"].map({"compatible": "3", "incompatible": "6"})
    trials.loc[0, "kind"] = "instructions"
    with pytest.warns(hsdt.ConvergenceWarning):
        fit = hsdt.fit_iat(
            pd.concat([trials, trials.assign(topic="insects")]),
            participants=PARTICIPANTS.rename(columns={"explicit": "warmth"}),
            topic="flowers",
            columns={"rt_ms": "latency"},
            blocks={"compatible": ["3"], "incompatible": ["6"]},
            skip={"kind": ["instructions"]},
            exclusions={"fastest": 0.35, "slowest": 2.0, "fast_responders": False},
            formulas="scores ~ group",
            priors={"drift": {"effect_sd": 0.2}},
            equal_nondecision=True,
            outcomes=["warmth"],
            latent=False,
            seed=5,
            sampling={"chains": 2, "draws": 20, "max_draws": 20},
        )
    assert len(fit.trials) == IAT["rt_ms"][1:].between(350, 2000).sum()
    assert "ease: group b - a" in set(fit.contrasts["score"])
    assert "nondecision" not in set(fit.contrasts["score"])
    assert fit.specification["priors"]["drift"]["effect_sd"] == 0.2
    assert "warmth" in set(fit.regressions["outcome"])
    assert "latent" not in set(fit.regressions["method"])
    assert fit.provenance["seed"] == 5
    assert fit.tree["posterior"]["contrast"].shape[:2] == (2, 20)


@pytest.mark.parametrize(
    "options",
    [{"spec": "published"}, {"all_blocks": True}, {"errors": "first"}, {"errors": "corrected"}],
    ids=str,
)
def test_iat_option_changes_the_prepared_model(options):
    single_task = IAT.replace({"compatible": "concept", "incompatible": "attribute"})
    trials = pd.concat([IAT, single_task], ignore_index=True)
    trials["correct"] = (trials.index % 9 > 0).astype(int)
    analysis = hsdt.prepare_iat(trials, **options)
    assert isinstance(analysis, hsdt.Analysis)
    assert str(analysis) != str(hsdt.prepare_iat(trials))


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("uvsd", {"distribution": "logistic"}),
        ("uvsd", {"criteria": "shared"}),
        ("uvsd", {"items": True}),
        ("msd", {"restrictions": ["unattended = 0"]}),
        ("dpsd", {"formulas": "mean ~ condition"}),
        ("2htm", {"priors": {"guess": {"sd": 0.3}}}),
        ("ddm", {"window": (0.35, 1.2)}),
        ("ddm", {"deadline": 1.2}),
        ("rdm", {"coding": "response"}),
    ],
    ids=str,
)
def test_model_option_changes_the_prepared_model(model, options):
    if model in ("ddm", "rdm"):
        # Missing times are excluded, unless a deadline makes them timeouts.
        data = CHOICES.assign(
            stimulus=CHOICES.index % 2, rt=CHOICES["rt"].mask(CHOICES["rt"] > 1.2)
        )
    else:
        data = RATINGS.assign(item=RATINGS["condition"].astype(str) + RATINGS["signal"].astype(str))
    assert str(hsdt.prepare(model, data, **options)) != str(hsdt.prepare(model, data))


def test_layout_keywords_give_the_measures_of_the_tidy_table():
    labels = ["sure_new", "new", "old", "sure_old"]
    labelled = RATINGS.assign(
        signal=RATINGS["signal"].map({0: "foil", 1: "studied"}),
        response=RATINGS["response"].map(dict(enumerate(labels, 1))),
    )
    wide = labelled.pivot(index=["participant", "condition", "signal"], columns="response")["count"]
    wide = wide.add_prefix("n_").reset_index().rename(columns={"signal": "item_type"})
    layout = {"wide": "n_{response}", "noise": ["foil"], "scale": labels}
    actual = hsdt.measures(wide, by="condition", columns={"signal": "item_type"}, **layout)
    expected = hsdt.measures(RATINGS, by="condition")
    assert {"measures", "roc", "curves", "contrasts", "anova", "auc_tests"} <= set(expected)
    pd.testing.assert_frame_equal(actual["measures"], expected["measures"])


def test_dscores_returns_tables_by_name():
    tables = hsdt.dscores(IAT)
    assert {"dscores", "reliability", "exclusions"} <= set(tables)
    assert tables["dscores"]["d1"].count() == 12


def test_prepared_analysis_can_be_checked_and_run(tmp_path):
    counts = hsdt.simulate("evsd", {"mean": [1.0, 1.8]}, participants=12, spread=0.3)
    formulas = ["mean ~ condition + (1 | participant)", "criterion ~ 1 + (0 | participant)"]
    analysis = hsdt.prepare("evsd", counts, formulas=formulas)
    checks = hsdt.check(analysis, prior=True)
    assert isinstance(checks.plot(), Figure)
    checks.save(tmp_path)
    assert len(pd.read_csv(tmp_path / "checks.csv")) == len(checks["checks"]) == 4
    assert analysis.run().contrasts["low"].item() > 0


def test_maximum_likelihood_functions_accept_data_frames():
    options = {"method": "pooled", "starts": 2}
    equal, unequal = (hsdt.fit(model, RATINGS, **options) for model in ("evsd", "uvsd"))
    assert hsdt.nested_test(equal, unequal)["p"].max() < 0.05  # simulated with sd = 1.3
    assert hsdt.compare([equal, unequal])["comparison"]["fit"].tolist() == ["uvsd", "evsd"]
    assert isinstance(hsdt.plots.roc(equal, unequal), Figure)
    recovery = hsdt.recover(["evsd", "uvsd"], RATINGS, sets=2, starts=1)
    assert isinstance(hsdt.plots.recovery(recovery), Figure)


def test_documented_simulations_and_predictions():
    trials = hsdt.simulate_iat(5, caution=0.2, fast_guesses=0.01, seed=1)
    assert trials.groupby(["participant", "block"]).size().tolist() == [60] * 10
    counts = hsdt.simulate("uvsd", {"mean": [1.0, 1.6], "sd": 1.3}, participants=3, ratings=6)
    assert counts[["participant", "condition", "response"]].nunique().tolist() == [3, 2, 6]
    race = {"threshold": [1.0, 1.4], "drift": 2.6, "drift_error": 1.0}
    assert hsdt.simulate("rdm", race, deadline=1.5)["rt"].max() <= 1.5
    diffusion = {"threshold": 0.13, "drift": [0.15, -0.16], "nondecision": 0.5}
    predictions = hsdt.predict("ddm", diffusion, scaling=0.1)
    assert predictions["probability"].sum() == pytest.approx(2, abs=1e-3)
    assert hsdt.regression_power(0.2)["participants"].item() == 68


def test_plan_functions(tmp_path):
    plan_file = hsdt.write_plan(tmp_path / "plan.toml")
    (tmp_path / "trials").mkdir()
    shutil.copy(INPUT_DIRECTORY / "iat.csv", tmp_path / "trials/flowers.csv")
    assert hsdt.check_plan(plan_file)["topic"].tolist() == ["flowers"]
    fingerprint = hsdt.freeze_plan(plan_file).fingerprint
    assert fingerprint in (tmp_path / "plan.frozen.md").read_text("utf-8")
