"""Bad values of the keywords of `fit`, `prepare`, `measures`, `simulate` and `recover`."""

import pytest

import hsdt
from hsdt.option_syntax import use_flags

COUNTS = hsdt.simulate("uvsd", {}, participants=2, trials=40, ratings=4)
VALID_ARGUMENTS = {
    "fit": {"model": "evsd", "data": COUNTS, "progress": False},
    "prepare": {"model": "evsd", "data": COUNTS},
    "measures": {"data": COUNTS},
    "simulate": {"model": "evsd", "values": {}},
    "simulate_iat": {},
    "recover": {"models": ["evsd", "uvsd"], "data": COUNTS, "progress": False},
}


@pytest.mark.parametrize(
    ("function_name", "arguments", "message"),
    [
        ("fit", {"formula": "mean ~ x"}, "'formula'.*'mean ~ x'.*Did you mean 'formulas'"),
        ("fit", {"sead": 2}, "Did you mean 'seed'"),
        ("fit", {"priors": "mean.sd=10"}, "priors is 'mean.sd=10'"),
        ("fit", {"method": "ml"}, "method cannot be 'ml'"),
        ("fit", {"cores": 0}, "cores is '0'"),
        ("fit", {"starts": 3}, 'starts=3 needs method="pooled"'),
        ("fit", {"method": "pooled", "bins": [0.5]}, r"bins=\[0.5\] applies only"),
        ("fit", {"method": "pooled", "criteria": "Shared"}, 'criteria="shared" needs'),
        ("fit", {"method": "pooled", "bounds": {"mean": (2, 1)}}, r'"mean": \[2.0, 1.0\]'),
        ("prepare", {"priors": {"mean": {"mean": 300}}}, "prior of mean, mean is '300'"),
        ("prepare", {"priors": {"mean": {"sd": 1e-300}}}, "sd: .*not 1e-300"),
        (
            "prepare",
            {"restrictions": ["mean = criterion = spacing_1 = spacing_2 = 1"]},
            "restrictions leaves no parameter",
        ),
        ("prepare", {"model": None}, "no model 'None'"),
        ("prepare", {"formulas": {"mean": "x"}}, "formulas is"),
        ("prepare", {"columns": "signal=old"}, "columns is 'signal=old'"),
        ("prepare", {"equations": "t a d"}, "equations does not apply"),
        ("prepare", {"deadline": 2}, "deadline=2.0 does not apply"),
        ("measures", {"by": None}, "by is 'None'"),
        ("measures", {"bias": ["a"]}, "bias is"),
        ("measures", {"corection": "none"}, "Did you mean 'correction'"),
        ("simulate", {"values": [1]}, "values is"),
        ("simulate", {"values": {"mean": "high"}}, "values.mean.*'high'"),
        ("simulate", {"values": {"mean": []}}, "values.mean"),
        ("simulate", {"participants": 2.5}, "participants is '2.5'"),
        ("simulate", {"spread": -1}, "spread is '-1'"),
        ("simulate", {"scale": [1, 2, 3]}, "scale=.*does not apply"),
        ("simulate_iat", {"seed": -1}, "seed is '-1'"),
        ("recover", {"models": "evsd,uvsd"}, "list of two.*'evsd,uvsd'"),
        ("recover", {"sets": 0}, "sets is '0'"),
        ("recover", {"priors": {"mean": {"sd": 1}}}, "priors does not apply"),
        ("recover", {"models": ["1htm", "2htm"], "distribution": "logistic"}, "does not apply"),
    ],
)
def test_a_bad_keyword_is_named_with_its_value(function_name, arguments, message):
    with pytest.raises(hsdt.InputError, match=message):
        getattr(hsdt, function_name)(**VALID_ARGUMENTS[function_name] | arguments)


def test_a_vague_prior_does_not_hide_that_a_model_is_identified():
    analysis = hsdt.prepare("uvsd", COUNTS, priors={"sd": {"sd": 1000}})
    assert analysis.prior_checks(seed=1, sets=20)[["low", "high"]].notna().all(axis=None)


def test_a_command_names_the_flag():
    with use_flags(), pytest.raises(hsdt.InputError, match="--starts 3 needs --method pooled"):
        hsdt.fit(**VALID_ARGUMENTS["fit"], starts=3)
