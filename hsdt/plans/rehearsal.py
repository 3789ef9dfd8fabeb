"""Running a plan on simulated or label-shuffled data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hsdt.data.raw_table import column_key
from hsdt.design.hierarchy import varies_within
from hsdt.design.population import typical_population
from hsdt.errors import InputError
from hsdt.models.choices import ChoiceFamily
from hsdt.models.iat_simulation import simulate_iat
from hsdt.plans import analyses
from hsdt.plans.plan import Hypothesis, Plan
from hsdt.plans.topics import Topic
from hsdt.study import synthetic
from hsdt.study.analysis import Analysis
from hsdt.study.iat_analysis import IatAnalysis

KINDS = ("simulated", "shuffled")
_EFFECT = 0.8  # in SDs between participants
NOTES = {
    "simulated": "REHEARSAL: these data are simulated, with an effect of about 0.8 SDs wherever a "
    "hypothesis predicts a contrast, and no other.",
    "shuffled": "REHEARSAL: the labels of these data were shuffled, so any contrast is chance.",
}


def imagined_topics(plan: Plan) -> list[Topic]:
    names = (
        plan.data.topics or [name for h in plan.hypotheses for name in h.topics] or ["simulated"]
    )
    size = plan.rehearsal
    return [
        Topic(name, rows=size.participants * size.trials * 2, participants=size.participants)
        for name in dict.fromkeys(names)
    ]


def imagined_analysis(plan: Plan, name: str) -> Analysis:
    """The plan's model on the design in [rehearsal]. Its outcomes are placeholders."""
    size, specification = plan.rehearsal, analyses.plan_specification(plan)
    family = specification.family
    if plan.model.name == "iat":
        table = simulate_iat(size.participants, trials=size.trials, lapse=0)
        if plan.model.all_blocks:
            table = pd.concat(
                [table, table.replace({"compatible": "concept", "incompatible": "attribute"})]
            )
        if plan.model.errors != "dropped":
            table["correct"] = np.arange(len(table)) % 11 > 0
    elif isinstance(family, ChoiceFamily):
        table = simulate_iat(size.participants, trials=size.trials // 2, lapse=0)
        responses, row = np.array(family.task.responses), np.arange(len(table))
        fastest, slowest = family.task.kept[0], min(family.task.kept[1], plan.data.deadline or 2)
        table = table.drop(columns="block").assign(
            stimulus=responses[row % len(responses)],
            response=responses[(row + (row % 7 == 0)) % len(responses)],
            rt_ms=1000 * (fastest + (slowest - fastest) * table["rt_ms"] / 5500),
        )
    else:
        categories = getattr(family, "categories")  # noqa: B009
        outcomes = [
            (t, c, max(size.trials // len(cs), 2)) for t, cs in categories.items() for c in cs
        ]
        names = (
            ["signal", "response", "count"]
            if hasattr(family, "scale")
            else ["tree", "category", "count"]
        )
        people = pd.DataFrame({"participant": range(1, size.participants + 1)})
        table = people.merge(pd.DataFrame(outcomes, columns=names), "cross")
    stride = 1
    for column, levels in size.between.items():
        table[column] = np.array(levels)[table["participant"] // stride % len(levels)]
        stride *= len(levels)
    within = (
        {"item": tuple(map(str, range(10)))} if "item" in specification.columns else {}
    ) | size.within
    for column, levels in within.items():
        table = table.merge(pd.DataFrame({column: levels}), "cross")
    if "rt_ms" in table:
        table["rt_ms"] += (
            np.arange(len(table)) % 7
        )  # or the crossed copies would pass for duplicates
    if missing := set(specification.columns) - set(map(column_key, table.columns)):
        raise InputError(
            f"There are no data yet, so give the levels of {min(missing)!r} under [rehearsal], as "
            f'in between = {{{min(missing)} = ["a", "b"]}}, or likewise within.'
        )
    # The plan's way of reading the real files does not apply to this table.
    people = pd.DataFrame({"participant": table["participant"].unique()})
    placeholder = people["participant"] % 7 / 7
    measures = people.assign(**dict.fromkeys(plan.regressions.outcomes, placeholder))
    tidy: dict[str, object] = {"blocks": {}, "skip": {}, "participants": measures}
    if plan.model.name != "iat":
        tidy = {"wide": None, "noise": (), "stimuli": ()}
    return analyses.prepare_data(plan, table.assign(topic=name), topic=name, **tidy)


def rehearsed(
    analysis: Analysis, kind: str, hypotheses: Sequence[Hypothesis], seed: int
) -> Analysis:
    rng = np.random.default_rng(seed)
    trials = (
        _simulated(analysis, hypotheses, rng) if kind == "simulated" else _shuffled(analysis, rng)
    )
    dataset = replace(analysis.dataset, trials=trials, notes=[NOTES[kind]])
    rehearsal = analysis.check(analysis.specification, dataset, analysis.options, analysis.name)
    if (
        isinstance(analysis, IatAnalysis)
        and isinstance(rehearsal, IatAnalysis)
        and analysis.outcomes
    ):
        table = analysis.outcomes.table
        noise = table.where(table.isna(), rng.normal(size=table.shape))
        return replace(rehearsal, outcomes=replace(analysis.outcomes, table=noise))
    return rehearsal


def _simulated(
    analysis: Analysis, hypotheses: Sequence[Hypothesis], rng: np.random.Generator
) -> pd.DataFrame:
    contrasts = [contrast.name for contrast in analysis.contrasts]
    sizes = {
        h.score: _EFFECT * {"negative": -1, "none": 0}.get(h.direction, 1)
        for h in hypotheses
        if h.score in contrasts and not h.outcome
    }
    # The published specification's own quantities need a posterior, so any analysis stands in.
    plain = Analysis(analysis.specification, analysis.dataset, analysis.design, analysis.contrasts)
    population = synthetic.with_effects(plain, typical_population(plain.design), sizes)
    return synthetic.simulated(plain, population, rng)[0]


def _shuffled(analysis: Analysis, rng: np.random.Generator) -> pd.DataFrame:
    """Outcomes are dealt out anew within each participant, and participants among the groups."""
    trials = analysis.dataset.trials.reset_index(drop=True)
    columns = [name for name in analysis.specification.columns if name != "item"]
    if not columns:
        raise InputError("The formulas use no labels to shuffle; rehearse on simulated data.")
    person = trials["participant"].cat.remove_unused_categories().cat.codes.to_numpy()
    between = [name for name in columns if not varies_within(trials, name)]
    firsts = np.unique(person, return_index=True)[1]
    donors = rng.permutation(firsts)[person]
    trials = trials.assign(**{name: trials[name].array[donors] for name in between})
    if "count" not in trials:
        order = np.empty(len(trials), int)
        order[np.argsort(person, kind="stable")] = np.lexsort((rng.random(len(trials)), person))
        moving = [*analysis.specification.family.outcomes, "deadline", "stimulus"]
        outcomes = [name for name in moving if name in trials and name not in columns]
        return trials.assign(**{name: trials[name].array[order] for name in outcomes})
    counts = trials["count"].to_numpy().copy()
    for rows in trials.groupby(["participant", "tree"], observed=True).indices.values():
        cells = rows.reshape(-1, trials["category"].iloc[rows].nunique())
        pool = counts[cells].sum(axis=0)
        for cell in cells:
            counts[cell] = rng.multivariate_hypergeometric(pool, counts[cell].sum())
            pool -= counts[cell]
    return trials.assign(count=counts)
