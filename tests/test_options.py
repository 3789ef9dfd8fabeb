"""Options are named in the caller's syntax, with the value received."""

import tomllib

import pytest

from hsdt import InputError, Sampling
from hsdt.option_syntax import format_option, use_flags, use_plan_keys
from hsdt.plans.plan import Plan
from hsdt.study.settings import resolve_sampling


@pytest.mark.parametrize(
    ("name", "value", "flag", "keyword", "plan_key"),
    [
        ("scale", None, "--scale", "scale", "data.scale"),
        ("scale", ["n", "o"], "--scale n,o", 'scale=["n", "o"]', 'data.scale = ["n", "o"]'),
        (
            "columns",
            {"rt": "my rt"},
            '--column "rt=my rt"',
            'columns={"rt": "my rt"}',
            'data.columns = {rt = "my rt"}',
        ),
        ("draws", 9, "--draws 9", 'sampling={"draws": 9}', "sampling.draws = 9"),
        ("latent", False, "--no-latent", "latent=False", "regressions.latent = false"),
        ("replace", True, "--replace", "replace=True", "replace=True"),
    ],
)
def test_option_is_formatted_for_each_interface(name, value, flag, keyword, plan_key):
    assert format_option(name, value) == keyword
    with use_flags():
        assert format_option(name, value) == flag
    with use_plan_keys():
        assert format_option(name, value) == plan_key


@pytest.mark.parametrize("section", ["data", "exclusions", "model", "sampling", "regressions"])
def test_every_plan_setting_is_formatted_as_its_key(section):
    keywords = {("exclusions", "participants"): "exclude", ("model", "name"): "model"}
    for key in Plan.model_fields[section].annotation.model_fields:
        with use_plan_keys():
            text = format_option(keywords.get((section, key), key), "x")
        assert tomllib.loads(text) == {section: {key: "x"}}


def test_sampling_accepts_an_object_and_keeps_the_seed():
    assert resolve_sampling(7, Sampling(draws=300)) == Sampling(seed=7, draws=300)
    assert resolve_sampling(1, Sampling(seed=3)).seed == 3
    with pytest.raises(InputError, match="seed=7 conflicts with the seed 3"):
        resolve_sampling(7, Sampling(seed=3))
    with pytest.raises(InputError, match="sampling is 'fast', but it should be a dictionary"):
        resolve_sampling(1, "fast")


def test_options_object_raises_input_error():
    with pytest.raises(InputError, match="In Sampling, draws is '-1', but"):
        Sampling(draws=-1)
    with pytest.raises(InputError, match=r"In Plan, sampling\.draws is '-1', but"):
        Plan(data={"trials": "a.csv"}, sampling={"draws": -1})


def test_invalid_value_is_reported_under_its_flag():
    with use_flags(), pytest.raises(InputError, match="--max-draws is '-1', but"):
        resolve_sampling(1, {"max_draws": -1})
