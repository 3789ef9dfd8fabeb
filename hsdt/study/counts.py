"""From categorical responses to the analysis of a signal-detection, threshold or tree model."""

from collections.abc import Sequence
from dataclasses import replace

from hsdt.data.categories import read_categories
from hsdt.data.counts import tabulate
from hsdt.data.detection import read_detection
from hsdt.data.exclusions import Dataset
from hsdt.data.quad import read_quad
from hsdt.data.sources import Inputs
from hsdt.errors import InputError
from hsdt.models.counts import CountFamily
from hsdt.models.identification import check_identified, check_possible
from hsdt.models.specification import specify
from hsdt.study.analysis import Analysis
from hsdt.study.catalogue import ModelOptions, Request, count_family


def prepare_counts(request: Request, inputs: Inputs) -> Analysis:
    wanted = request.columns
    if outcomes := set(wanted) & set(CountFamily.outcomes):
        raise InputError(f"A formula cannot use the column {min(outcomes)!r}, which is modelled.")
    family, dataset = read_counts(request.name, request.equations, inputs, request.options, wanted)
    specification = specify(family, request.formulas, request.priors)
    dataset = specification.without_empty(dataset)
    dataset = replace(dataset, trials=specification.typed(dataset.trials, factors=request.cells))
    dataset = tabulate(dataset, family.categories, wanted)
    analysis = Analysis.check(specification, dataset, request.record(), inputs.name)
    check_possible(family, dataset.trials)
    check_identified(family, analysis.design, dataset.trials)
    return analysis


def read_counts(
    name: str, equations: str, inputs: Inputs, chosen: ModelOptions, wanted: Sequence[str]
) -> tuple[CountFamily, Dataset]:
    if name == "quad" or equations:
        family = count_family(name, equations, chosen)
        if equations:
            return family, read_categories(inputs, family.categories, chosen.wide, wanted)
        return family, read_quad(inputs, chosen.stimuli, chosen.wide, wanted)
    dataset = read_detection(inputs, chosen, wanted)
    scale = list(dataset.trials["category"].cat.categories)
    return count_family(name, equations, chosen, scale), dataset
