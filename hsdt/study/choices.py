"""From choices and times to the analysis of a racing-diffusion or diffusion model."""

from dataclasses import replace

import pandas as pd

from hsdt.data.choices import read_choices
from hsdt.data.sources import Inputs
from hsdt.design.formula import cross_formula, parse_formula
from hsdt.errors import InputError, format_option
from hsdt.models.choices import ChoiceFamily, infer_time_scale
from hsdt.models.specification import Specification, specify
from hsdt.study.analysis import Analysis
from hsdt.study.catalogue import Request, choice_family


def prepare_choices(request: Request, inputs: Inputs) -> Analysis:
    chosen = request.options
    if outcomes := [name for name in request.cells if name in ChoiceFamily.outcomes]:
        raise InputError(f"{format_option('cells', outcomes)} names a column that is modelled.")
    wanted = [name for name in request.columns if name not in ChoiceFamily.outcomes]
    dataset = read_choices(inputs, chosen, chosen.scale, wanted, request.name == "ddm")
    dataset = dataset.without_empty(list(request.cells))
    dataset.require_participants(1)
    trials = dataset.trials
    resolved: dict[str, object] = {"scale": tuple(trials["response"].cat.categories)}
    resolved["time_scale"] = chosen.time_scale or infer_time_scale(trials["rt"])
    if request.name == "rdm" and chosen.coding == "auto":
        resolved["coding"] = "match" if "stimulus" in trials else "response"
    if chosen.coding == "match" and "stimulus" not in trials:
        raise InputError(
            f"{format_option('coding', 'match')} needs the correct response. Say which column "
            f"holds it with {format_option('columns', {'stimulus': 'NAME'})}."
        )
    request = replace(request, options=chosen.model_copy(update=resolved))
    family = choice_family(request.name, request.options, request.formulas)
    specification = specify(family, request.formulas, request.priors)
    _check_nondecision(specification, trials["rt"].median())
    dataset = specification.without_empty(dataset)
    trials = specification.typed(dataset.trials, factors=request.cells)
    specification, notes = _following_the_stimulus(specification, family, trials)
    dataset = replace(dataset, trials=trials, notes=dataset.notes + notes)
    return Analysis.check(specification, dataset, request.record(), inputs.name)


def _check_nondecision(specification: Specification, median_time: float) -> None:
    """A value in milliseconds would leave no time for any decision."""
    parameter = next(p for p in specification.parameters if p.name == "nondecision")
    prior = parameter.prior
    if parameter.fixed is None:
        lowest = prior.mean - 4 * prior.sd
        option = format_option("priors", {parameter.name: {"mean": prior.mean}})
    else:
        lowest = parameter.fixed
        option = format_option("restrictions", [f"{parameter.name} = {lowest:g}"])
    if lowest >= median_time:
        raise InputError(
            f"{option} exceeds the median time, {median_time:.3g} s. Give it in seconds."
        )


def _following_the_stimulus(
    specification: Specification, family: ChoiceFamily, trials: pd.DataFrame
) -> tuple[Specification, list[str]]:
    """A signed drift that ignored the stimulus would average opposite signs to nothing."""
    parameters, formulas, notes = [], dict(specification.formulas), []
    for parameter in specification.parameters:
        name, columns = parameter.name, formulas[parameter.name].columns
        if (
            name in family.signed
            and parameter.fixed is None
            and not _tell_stimulus(trials, columns)
        ):
            text = cross_formula("stimulus", formulas[name])
            parameter, formulas[name] = replace(parameter, formula=text), parse_formula(text)
            notes.append(f"{name} is signed, so its formula is '{text}'.")
        parameters.append(parameter)
    return replace(specification, parameters=tuple(parameters), formulas=formulas), notes


def _tell_stimulus(trials: pd.DataFrame, columns: list[str]) -> bool:
    if "stimulus" not in trials or trials["stimulus"].nunique() < 2:
        return True
    factors = [name for name in columns if isinstance(trials[name].dtype, pd.CategoricalDtype)]
    if factors and trials.groupby(factors, observed=True)["stimulus"].nunique().max() == 1:
        return True
    covariates = trials[[name for name in columns if name not in factors]]
    by_stimulus = covariates.groupby(trials["stimulus"], observed=True)
    return bool((by_stimulus.max().min() <= by_stimulus.min().max()).any())
