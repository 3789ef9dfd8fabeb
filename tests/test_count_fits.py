import io

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from support import (
    DUBE,
    DUBE_FORMULAS,
    RATINGS,
    SOURCE_MONITORING,
    SOURCE_RESTRICTIONS,
    assert_same_means,
    run,
)

import hsdt


def fit(model, data, **options):
    fitted = hsdt.fit(model, data, progress=False, **options)
    assert fitted.converged, fitted.diagnostics["faults"]
    return fitted


@pytest.fixture(scope="module")
def koen(shared):
    return pd.read_csv(shared / "mptinr_rating_rocs/roc6.csv").query("exp == 'Koen-2013_immediate'")


@pytest.mark.parametrize("model", ["evsd", "uvsd"])
def test_shared_criteria_agree_with_brms(shared, koen, model):
    brms = pd.read_csv(shared / "mptinr_rating_rocs/koen2013_brms_posteriors.csv")
    brms = brms[brms["model"] == f"rating_{model}t"].set_index("parameter")
    tree = fit(model, koen, criteria="shared", **RATINGS).tree
    spread = tree["hierarchy_posterior"]["participant_sd"]
    ours = {f"Intercept[{k}]": tree["posterior"][f"criterion_{k}"] for k in range(1, 6)} | {
        "stimulusOld": tree["posterior"]["mean"],
        "sd(Intercept)": spread.sel(participant_term="criterion"),
        "sd(stimulusOld)": spread.sel(participant_term="mean"),
    }
    if model == "uvsd":
        ours["disc_stimulusOld"] = -np.log(tree["posterior"]["sd"])
    for name, draws in ours.items():
        assert abs(draws.mean() - brms.loc[name, "mean"]) < 0.6 * brms.loc[name, "sd"], name


@pytest.mark.slow
def test_the_rating_2htm_agrees_with_treebugs(shared, koen):
    peer = pd.read_csv(shared / "mptinr_rating_rocs/multiverse_2htm_estimates.csv")
    peer = peer.query("dataset == 'Koen_2013_immediate.csv' and method == 'trait'").set_index(
        "parameter"
    )
    names = {
        "Do": "detect_signal", "Dn": "detect_noise", "g": "guess",
        "r_6": "detected_yes_1", "r_1": "detected_no_1", "r_2": "detected_2",
        "q_6": "guessed_yes_1", "q_1": "guessed_no_1", "q_2": "guessed_2",
    }  # fmt: skip
    ours = fit("2htm", koen, **RATINGS).parameters.set_index("parameter")["estimate"]
    for theirs, name in names.items():
        assert abs(ours[name] - peer.loc[theirs, "est"]) < 0.5 * peer.loc[theirs, "se"], name


def test_an_eqn_model_agrees_with_treebugs(shared, tmp_path):
    (tmp_path / "source.eqn").write_text(SOURCE_MONITORING)
    counts = pd.read_csv(shared / "arnold2013_source_memory/counts.csv").query(
        "group == 'retrieval'"
    )
    options = {"columns": {"participant": "subject"}, "restrictions": SOURCE_RESTRICTIONS}
    hierarchy = fit(tmp_path / "source.eqn", counts, **options).tree["hierarchy_posterior"]
    # Table 1 of Heck, Arnold and Arnold (2018) gives the population's means, not its medians.
    table = {"a": (0.714, 0.056), "b": (0.523, 0.036), "d1": (0.378, 0.095), "D1": (0.329, 0.041)}
    for name, (published, sd) in table.items():
        spread = hierarchy["participant_sd"].sel(participant_term=name)
        mean = ndtr(hierarchy["coefficient"].sel(term=name) / np.sqrt(1 + spread**2))
        assert abs(mean.mean() - published) < sd, name


def test_dubes_design_gives_contrasts_scores_and_figures(shared, tmp_path):
    file = shared / "dube2012_binary_strength/counts.csv"
    fits = [
        fit(m, file, topic="2", formulas=DUBE_FORMULAS[m], method=method, **DUBE)
        for m, method in [("uvsd", "bayes"), ("2htm", "pooled")]
    ]
    strength = fits[0].contrasts.set_index("score").loc["mean: item_type weak - strong"]
    assert strength["decision_large"] == "different"
    assert strength["low"] < 1.04 - 2.04 < strength["high"] + 0.1
    assert fits[0].scores["mean: item_type weak - strong"].notna().sum() == 26
    assert len(hsdt.plots.roc(*fits).axes[0].get_legend().get_texts()) == 6
    assert hsdt.load(fits[0].save(tmp_path)).tree.identical(fits[0].tree)


def test_roc_curves_pass_through_the_models_points():
    for model, values, ratings in [
        ("uvsd", {"sd": 1.4}, 6),
        ("dpsd", {}, 6),
        ("2htm", {"guess": [0.2, 0.7]}, 2),
        ("2htm", {}, 6),
    ]:
        counts = hsdt.simulate(
            model, values, participants=1, trials=10**7, ratings=ratings, spread=0
        )
        fitted = fit(
            model, counts, method="pooled", formulas=["guess ~ condition"] * (ratings == 2)
        )
        curve, points = fitted.table("roc_curves"), fitted.table("roc_points")
        on_curve = np.interp(
            points["false_alarm_rate"], curve["false_alarm_rate"], curve["hit_rate"]
        )
        np.testing.assert_allclose(on_curve, points["hit_rate"], atol=0.008)


@pytest.mark.parametrize(
    ("model", "values", "options"),
    [
        ("uvsd", {"mean": 2.5, "sd": 1.3}, {"ratings": 5, "distribution": "logistic"}),
        ("dpsd", {"mean": 0.8, "recollection": 0.3}, {"ratings": 6}),
        ("pd", {"controlled": 0.6, "automatic": 0.35}, {}),
    ],
)
def test_simulated_values_are_recovered(model, values, options):
    counts = hsdt.simulate(model, values, participants=30, trials=200, **options)
    posterior = fit(model, counts, distribution=options.get("distribution", "normal")).tree[
        "posterior"
    ]
    for name, value in values.items():
        assert abs(posterior[name].mean() - value) < 3.3 * posterior[name].std()


def test_the_fast_path_agrees_with_a_plain_run():
    counts = hsdt.simulate("evsd", {"mean": [1, 1.5]}, participants=10, trials=40, spread=0.4)
    fast, plain = (
        fit("evsd", counts, formulas="mean ~ condition", sampling={"fast": f})
        for f in (True, False)
    )
    for name, draws in fast.tree["hierarchy_posterior"].data_vars.items():
        assert_same_means(draws, plain.tree["hierarchy_posterior"][name])


def test_crossed_items_and_a_covariate_are_recovered():
    rng = np.random.default_rng(3)
    person, item = np.divmod(np.arange(30 * 40), 40)
    signal, age = rng.integers(2, size=len(person)), rng.normal(size=30)
    bias = rng.normal(0, 0.5, 40)
    evidence = signal * (1.5 + 0.5 * age[person]) - bias[item] - rng.normal(0.7, 0.3, 30)[person]
    trials = pd.DataFrame(
        {"participant": person, "item": item, "signal": signal, "age": age[person]}
    )
    trials["response"] = (evidence + rng.normal(size=len(person)) > 0).astype(int)
    fitted = fit("evsd", trials, items=True, formulas="mean ~ age")
    slope = fitted.contrasts.set_index("score").loc["mean: age +1 SD"]
    assert slope["low"] < 0.5 * age.std() < slope["high"]
    effects = fitted.tree["participant_posterior"]["item_effect"].sel(item_term="criterion")
    assert np.corrcoef(effects.mean(["chain", "draw"]), bias)[0, 1] > 0.75


@pytest.mark.parametrize("method", ["bayes", "pooled", "individual"])
def test_empty_cells_unused_ratings_and_perfect_participants(method):
    counts = hsdt.simulate("uvsd", {"mean": [1, 2]}, participants=12, trials=40, ratings=6)
    counts = counts[
        (counts["response"] != 3) & ~((counts["participant"] == 2) & (counts["condition"] == 2))
    ]
    perfect = (counts["participant"] == 1) & (counts["response"] != 1 + 5 * counts["signal"])
    counts = counts.assign(
        count=counts["count"].mask(perfect, 0).mask(~perfect & (counts["participant"] == 1), 40)
    )
    fitted = fit("uvsd", counts, formulas="mean ~ condition", method=method)
    estimates = fitted.parameters.set_index("parameter")["estimate"]
    assert np.isfinite(estimates).all()
    assert estimates["spacing_2"] < 0.05
    assert estimates["mean"].iloc[1] > estimates["mean"].iloc[0]
    assert "data:image/svg" in fitted.report()


def test_the_commands_need_no_compiler(tmp_path):
    hsdt.simulate("uvsd", {"sd": 1.4}, participants=5, ratings=6).to_csv(
        tmp_path / "t.csv", index=False
    )
    bare = {
        "cwd": tmp_path,
        "env": {"PATH": "", "HOME": str(tmp_path), "HSDT_CACHE": str(tmp_path / "cache")},
    }
    for model in ("evsd", "uvsd"):
        assert (
            run("fit", model, "t.csv", "--method", "pooled", "--out", model, **bare).returncode == 0
        )
    goodness = [pd.read_csv(tmp_path / model / "goodness.csv") for model in ("evsd", "uvsd")]
    assert list(goodness[0])[:6] == ["participant", "g2", "df", "p", "aic", "bic"]
    test = pd.read_csv(io.StringIO(run("nested", "evsd", "uvsd", **bare).stdout))
    assert test["g2"][0] == pytest.approx(goodness[0]["g2"][0] - goodness[1]["g2"][0])
    assert len(pd.read_csv(io.StringIO(run("measures", "t.csv", **bare).stdout))) == 5
    assert (
        run("recover", "uvsd,dpsd", "t.csv", "--sets", 5, "--out", "recovery", **bare).returncode
        == 0
    )
    assert len(pd.read_csv(tmp_path / "recovery/recovery.csv")) == 20
    assert not (tmp_path / "cache").exists()
