"""Maximum likelihood and the classical measures against published and peer-computed values."""

import numpy as np
import pandas as pd
import pytest
from support import DUBE, DUBE_FORMULAS, RATINGS

import hsdt

# Table 1 of Dube et al. (2012), with conditions 1 to 5. Its 44.04 is a misprint for 40.04.
TABLE_1 = {
    ("1", "uvsd"): (8.29, [2.37, 1.30, 1.33, 0.44, 0.59, 0.79, 1.09, 1.26]),
    ("2", "uvsd"): (12.40, [2.04, 1.04, 1.25, 0.32, 0.50, 0.71, 1.08, 1.32]),
    ("1", "2htm"): (11.21, [0.79, 0.39, 0.47, 0.60, 0.53, 0.42, 0.26, 0.19]),
    ("2", "2htm"): (40.04, [0.74, 0.30, 0.41, 0.62, 0.53, 0.42, 0.24, 0.16]),
}


def fit(model, data, method="pooled", **options):
    return hsdt.fit(model, data, method=method, progress=False, **options)


def dube(shared, experiment, model, method="pooled", **options):
    file = shared / "dube2012_binary_strength/counts.csv"
    return fit(
        model, file, method, topic=experiment, formulas=DUBE_FORMULAS[model], **DUBE, **options
    )


def broeder(shared, model="2htm", method="pooled", **options):
    reading = {
        "columns": {"signal": "item_type"},
        "wide": "n_{response}",
        "formulas": "guess ~ condition",
    }
    return fit(model, shared / "broeder2009_binary/counts.csv", method, **reading | options)


@pytest.mark.parametrize(("experiment", "model"), TABLE_1)
def test_dubes_table_1(shared, experiment, model):
    g2, parameters = TABLE_1[experiment, model]
    pooled = dube(shared, experiment, model)
    assert pooled.goodness.loc[0, ["g2", "df"]].tolist() == pytest.approx([g2, 7], abs=0.005)
    assert pooled.parameters["estimate"].tolist() == pytest.approx(parameters, abs=0.006)


@pytest.mark.parametrize(("experiment", "model"), TABLE_1)
def test_dubes_individual_fits(shared, experiment, model):
    refits = pd.read_csv(shared / "dube2012_binary_strength/our_check_fits.csv")
    expected = refits[refits["experiment"] == int(experiment)].sort_values("participant")
    expected = expected["sdt_G2" if model == "uvsd" else "htm_G2"].to_numpy()
    assert (dube(shared, experiment, model, "individual").goodness["g2"] <= expected + 1e-3).all()
    if model == "uvsd":
        bounded = dube(shared, experiment, model, "individual", bounds={"sd": (0.2, 3)})
        np.testing.assert_allclose(bounded.goodness["g2"], expected, atol=1e-3)


def test_broeder_and_schuetz(shared):
    pooled = broeder(shared)
    assert pooled.goodness.loc[0, ["g2", "log_likelihood"]].tolist() == pytest.approx(
        [2.835736, -5376.127], abs=1e-3
    )
    detect = pooled.parameters[["estimate", "low", "high"]][:2]
    np.testing.assert_allclose(
        detect, [[0.55613, 0.51021, 0.60205], [0.44503, 0.37164, 0.51842]], atol=1e-3
    )
    assert broeder(shared, "1htm").goodness["g2"][0] == pytest.approx(57.389633, abs=1e-4)
    each = pd.read_csv(shared / "broeder2009_binary/mptinr_individual_2htm.csv")
    np.testing.assert_allclose(
        broeder(shared, method="individual").goodness["g2"], each["G2"], atol=1e-4
    )


def test_nested_tests(shared):
    equal = {"restrictions": ["detect_signal = detect_noise"]}
    test = hsdt.nested_test(broeder(shared, **equal), broeder(shared))
    assert test.loc[0, ["g2", "df"]].tolist() == pytest.approx([6.834057 - 2.835736, 1], abs=1e-4)
    summed = hsdt.nested_test(
        *(broeder(shared, method="individual", **o) for o in (equal, {}))
    ).iloc[-1]
    assert [summed["g2"], summed["df"]] == pytest.approx([155.2634 - 102.2869, 40], abs=1e-3)
    with pytest.raises(hsdt.InputError, match="restricted model first"):
        hsdt.nested_test(broeder(shared), broeder(shared, **equal))


def test_a_nested_test_uses_the_larger_models_cells(shared):
    full, coarse = broeder(shared, "1htm"), broeder(shared, "1htm", formulas=[])
    on_all_cells = broeder(shared, "1htm", formulas=[], cells=["condition"])
    difference = on_all_cells.goodness["g2"][0] - full.goodness["g2"][0]
    assert coarse.goodness["df"][0] == 0
    assert hsdt.nested_test(coarse, full)["g2"][0] == pytest.approx(difference)
    assert coarse.goodness["aic"][0] == pytest.approx(on_all_cells.goodness["aic"][0])


@pytest.mark.parametrize(
    ("model", "g2", "df"),
    [("uvsd", 1820.568, 1377), ("dpsd", 2074.188, 1377), ("msd", 1345.595, 918)],
)
def test_roc6_is_fitted_as_well_as_by_mptinr(shared, model, g2, df):
    goodness = fit(model, shared / "mptinr_rating_rocs/roc6.csv", "individual", **RATINGS).goodness
    assert 0.98 * g2 < goodness["g2"].sum() <= g2
    assert goodness["df"].sum() == df


def test_the_twelve_pooled_rating_2htm_fits(shared):
    peer = pd.read_csv(shared / "mptinr_rating_rocs/multiverse_2htm_gof.csv")
    peer = peer.query("pooling == 'complete' and package == 'MPTinR'").set_index("dataset")[
        "stat_obs"
    ]
    for name, counts in pd.read_csv(shared / "mptinr_rating_rocs/roc6.csv").groupby("exp"):
        expected = peer[name.replace("Koen-2013_immediate", "Koen_2013_immediate") + ".csv"]
        assert fit("2htm", counts, **RATINGS).goodness["g2"][0] == pytest.approx(expected, abs=1e-4)


def test_wickens_table_without_a_participant_column(shared):
    file = shared / "mptinr_rating_rocs/wickens_table5_1.csv"
    found = fit("uvsd", file, columns={"signal": "stimulus"}, wide="r{response}").parameters
    expected = [1.325, 1.361, -0.714, -0.067, 0.423, 0.979, 1.590]
    estimates = found.set_index("parameter")["estimate"].filter(regex="mean|sd|criterion_")
    assert estimates.tolist() == pytest.approx(expected, abs=1e-3)


def test_the_pooled_quad_model(shared):
    pooled = fit("quad", shared / "calanchini_iat_quad/counts.csv")
    assert pooled.goodness["g2"][0] == pytest.approx(137.56, abs=0.005)
    assert pooled.parameters["estimate"].tolist() == pytest.approx(
        [0.0138, 0.0145, 0.9071, 0.5229, 0], abs=1e-4
    )


@pytest.mark.parametrize("study", [1, 2])
def test_volpert_esmonds_c_and_a(shared, study):
    folder = shared / "volpert2019_weapon_pd"
    reading = {
        "columns": {"participant": "Subject"},
        "wide": "{prime}_{signal}_resp_{response}",
        "noise": ["tool"],
        "scale": ["tool", "gun"],
    }
    ours = hsdt.measures(folder / f"study{study}_counts.csv", by="prime", **reading)["measures"]
    theirs = pd.read_csv(folder / f"study{study}_authors_pd_estimates.csv").sort_values("Subject")
    for prime, automatic in {"black": "A_black", "white": "A_gun_white"}.items():
        own = ours[ours["prime"] == prime]
        np.testing.assert_allclose(
            own["controlled"].clip(lower=0), theirs[f"C_{prime}"], atol=1e-12
        )
        np.testing.assert_allclose(own["automatic"], theirs[automatic], atol=1e-12)
    formulas = "controlled + automatic ~ prime"
    fitted = fit(
        "pd", folder / f"study{study}_counts.csv", "individual", formulas=formulas, **reading
    ).scores
    np.testing.assert_allclose(fitted["controlled[black]"], theirs["C_black"], atol=1e-4)


def test_vuorres_d_prime_and_c(shared):
    counts = pd.read_csv(shared / "mptinr_rating_rocs/roc6.csv").query(
        "exp == 'Koen-2013_immediate'"
    )
    table = hsdt.measures(counts, correction="extremes", **RATINGS)["measures"]
    assert table["d_prime"][:4].tolist() == pytest.approx([1.37, 1.25, 1.79, 1.28], abs=0.005)
    assert [table["d_prime"].mean(), table["c"].mean()] == pytest.approx([1.18, -0.23], abs=0.01)


def test_dubes_second_experiment_tells_the_models_apart_better(shared):
    formulas = [formula for own in DUBE_FORMULAS.values() for formula in own]
    file = shared / "dube2012_binary_strength/counts.csv"
    first, second = (
        hsdt.recover(["uvsd", "2htm"], file, topic=e, formulas=formulas, progress=False, **DUBE)
        for e in "12"
    )
    assert (second["accuracy"]["recovered"] > first["accuracy"]["recovered"]).all()
    # Under the generating model, G² is chi-square with 7 degrees of freedom.
    own = second["recovery"].query("generating == fitted")
    assert len(own) == 400
    assert own["g2"].mean() == pytest.approx(7, abs=3 * np.sqrt(14 / 400))
