"""What a frozen plan commits a run to, and what a run has left undone."""

from collections.abc import Mapping

import pandas as pd

from hsdt.classical.dscores import SCORES
from hsdt.data.raw_table import column_key
from hsdt.errors import InputError
from hsdt.inference.regressions import FEWEST_CASES, LATENT, OBSERVED
from hsdt.plans.plan import Frozen, Plan
from hsdt.study.analysis import Analysis
from hsdt.study.iat_analysis import IatAnalysis
from hsdt.study.regressions import Regressions


def list_required_outcomes(plan: Plan) -> list[str]:
    """The outcomes that the plan names. The default one is regressed only where it is given."""
    outcomes = plan.regressions.outcomes
    return [] if outcomes == Regressions().outcomes else [column_key(name) for name in outcomes]


def list_regressed_outcomes(analysis: Analysis) -> list[str]:
    """The outcomes that a fit of `analysis` regresses on its scores."""
    scores = set(analysis.specification.family.score_names.values())
    score_count = sum(contrast.name in scores for contrast in analysis.contrasts)
    if not isinstance(analysis, IatAnalysis) or analysis.outcomes is None or score_count < 2:
        return []
    table = analysis.outcomes.table
    table = table[table.index.isin(analysis.dataset.trials["participant"].unique())]
    return list(table.columns[(table.count() >= FEWEST_CASES) & (table.nunique() > 1)])


def check_feasible(plan: Plan, analysis: Analysis) -> None:
    """Raise unless a run can do, for the topic of `analysis`, all that the plan states."""
    analysis.check_participants()
    if restrictions := [text for text in analysis.restrictions if "[" in text]:
        raise InputError(
            f"model.restrictions has {restrictions[0]!r}, which needs maximum likelihood, but a "
            "plan fits the hierarchical model."
        )
    hypotheses = [h for h in plan.hypotheses if analysis.name in (h.topics or [analysis.name])]
    required = [*list_required_outcomes(plan), *(column_key(h.outcome) for h in hypotheses)]
    regressed = list_regressed_outcomes(analysis)
    if missing := [name for name in required if name and name not in regressed]:
        raise InputError(
            f"The outcome {missing[0]!r} cannot be regressed in topic {analysis.name!r}. That "
            f"needs two scores, and {FEWEST_CASES} participants whose values of it differ."
        )
    regressions = {contrast.name: contrast.regression for contrast in analysis.contrasts}
    for hypothesis in hypotheses:
        regression = regressions[hypothesis.score]
        if not regression.varying["participant"].terms:
            raise InputError(
                f"Hypothesis {hypothesis.name} cannot be tested: {regression.parameter.name} does "
                "not vary over participants, so it has no standardised difference. Add "
                "(1 | participant) to its formula."
            )


def list_omissions(
    plan: Plan, frozen: Frozen, tables: Mapping[str, pd.DataFrame]
) -> list[tuple[str, str]]:
    """Each analysis that the frozen `plan` promises and the study lacks, with the reason."""
    states = dict(zip(tables["topics"]["topic"], tables["topics"]["state"], strict=True))
    omissions = [(f"topic {name}", "failed") for name, state in states.items() if state == "failed"]
    outcomes = frozen.outcomes
    if outcomes is None:  # 0.3.1 promised these for every IAT
        outcomes = (*SCORES, *list_required_outcomes(plan)) if plan.model.name == "iat" else ()
    has_latent = plan.regressions.latent and not plan.model.published
    latent_outcomes = [name for name in outcomes if has_latent and name not in SCORES]
    completed = set(tables["regressions"][["topic", "outcome", "method"]].itertuples(index=False))
    for topic in (name for name, state in states.items() if state in ("done", "not converged")):
        # No latent regression is attempted after a fit that did not converge.
        expected = {OBSERVED: outcomes, LATENT: latent_outcomes if states[topic] == "done" else []}
        for method, names in expected.items():
            if missing := [name for name in names if (topic, name, method) not in completed]:
                label = f"regression of {', '.join(missing)} ({method}) in topic {topic}"
                omissions.append((label, "not done"))
    verdicts = tables["hypotheses"]
    is_untested = verdicts["reason"].str.startswith(("no such", "not tested", "not run"))
    for row in verdicts[is_untested & verdicts["status"].str.startswith("prereg")].itertuples():
        if states.get(row.topic, "done") == "done":
            omissions.append((f"hypothesis {row.hypothesis} in topic {row.topic}", "not tested"))
    return omissions
