"""From a plan to a topic's analysis, and to the plan with every default written out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hsdt.classical.dscores import SCORES
from hsdt.data.iat_blocks import IatLayout
from hsdt.data.raw_table import column_key
from hsdt.data.table import Source
from hsdt.errors import InputError, choices, listing
from hsdt.models.eqn import read_eqn
from hsdt.models.iat_options import IatModel
from hsdt.models.specification import Specification, specify
from hsdt.option_syntax import use_plan_keys
from hsdt.options import validated
from hsdt.plans.plan import Hypothesis, Plan
from hsdt.plans.topics import Topic
from hsdt.study import catalogue
from hsdt.study.analysis import Analysis
from hsdt.study.fitting import prepare
from hsdt.study.iat import prepare_iat
from hsdt.study.iat_analysis import IatAnalysis
from hsdt.study.regressions import Regressions


def with_equations(plan: Plan, base: Path) -> Plan:
    """An .eqn file is part of the plan, so its text goes in."""
    if plan.model.equations or not plan.model.is_file:
        return plan
    model = plan.model.model_copy(update={"equations": read_eqn(base / plan.model.name)})
    return plan.model_copy(update={"model": model})


@use_plan_keys()
def prepare_topic(plan: Plan, base: Path, topic: Topic) -> Analysis:
    if topic.fault:
        raise InputError(topic.fault)
    return prepare_data(
        plan,
        topic.files,
        topic=topic.name,
        participants=base / plan.data.participants if plan.data.participants else None,
        columns=plan.data.columns,
        exclude=plan.exclusions.participants,
        allow_unmatched=True,  # `check_names` refuses a name that matches in no topic
    )


@use_plan_keys()
def prepare_data(plan: Plan, data: Source | Sequence[Source], **reading: Any) -> Analysis:
    """`reading` adds to, or overrides, the options that the plan gives."""
    model = plan.model
    shared: dict[str, Any] = {"formulas": model.formulas, "priors": plan.priors}
    if model.name == "iat":
        is_default = plan.regressions.outcomes == Regressions().outcomes
        return prepare_iat(
            data,
            **model.model_dump(include=set(IatModel.model_fields)),
            outcomes=None if is_default else plan.regressions.outcomes,
            latent=plan.regressions.latent,
            exclusions=plan.exclusions.model_dump(exclude={"participants"}),
            **plan.data.model_dump(include=set(IatLayout.model_fields)) | shared | reading,
        )
    options = model_options(plan).model_dump(exclude_defaults=True)
    return prepare(model.name, data, equations=model.equations, **options | shared | reading)


def model_options(plan: Plan) -> catalogue.ModelOptions:
    given = plan.data.model_dump(exclude_defaults=True) | plan.model.model_dump(
        exclude_defaults=True
    )
    own = {key: value for key, value in given.items() if key in catalogue.ModelOptions.model_fields}
    return validated(catalogue.ModelOptions, own)


@use_plan_keys()
def plan_specification(plan: Plan) -> Specification:
    """The model, without any data. For a detection model the plan must give the scale."""
    model, rules = plan.model, plan.exclusions
    if model.name == "iat":
        return model.specification(rules, model.formulas, plan.priors)
    if "scale" in catalogue.options_of(model.name) and len(plan.data.scale) < 2:
        raise InputError(
            "Give the responses in order, as in scale = [0, 1] under [data]; "
            "the model depends on them."
        )
    formulas = catalogue.with_items(list(model.formulas)) if model.items else model.formulas
    chosen = model_options(plan)
    if model.name in catalogue.CHOICE_MODELS:
        return specify(catalogue.choice_family(model.name, chosen, formulas), formulas, plan.priors)
    return specify(
        catalogue.count_family(model.name, model.equations, chosen, chosen.scale),
        formulas,
        plan.priors,
    )


def written_out(plan: Plan) -> Plan:
    """The same analysis with every formula and prior stated."""
    specification = plan_specification(plan)
    if plan.model.published:
        return plan
    free = [parameter for parameter in specification.parameters if parameter.fixed is None]
    values = plan.model_dump()
    values["model"]["formulas"] = [f"{parameter.name} ~ {parameter.formula}" for parameter in free]
    values["priors"] = {parameter.name: parameter.prior.model_dump() for parameter in free}
    values["priors"]["correlation"] = {"shape": specification.lkj_shape}
    return validated(Plan, values, "the plan")


def check_names(
    plan: Plan, base: Path, topics: Sequence[Topic], hypotheses: Sequence[Hypothesis]
) -> None:
    """Raise for a name in the plan that matches nothing in any topic.

    Topics are read only until every name has matched.
    """
    topic_names = [topic.name for topic in topics]
    is_pending = bool(plan.exclusions.participants or plan.data.blocks or plan.data.skip)
    unmatched: list[str] | None = None
    failed_topics = []
    for topic in (topic for topic in topics if topic.files):
        own_hypotheses = [h for h in hypotheses if topic.name in h.topics[:1]]
        if not (is_pending or own_hypotheses):
            continue
        try:
            analysis = prepare_topic(plan, base, topic)
        except InputError:  # which is reported as that topic's failure
            failed_topics.append(topic.name)
            continue
        check_hypotheses(own_hypotheses, analysis, topic_names)
        names = analysis.dataset.unmatched
        unmatched = [name for name in names if unmatched is None or name in unmatched]
        is_pending = bool(unmatched)
    if unmatched:
        scope = f" ({listing(failed_topics)} cannot be read)" if failed_topics else ""
        raise InputError(
            f"Nothing in any topic matches {' or '.join(unmatched[:12])}{scope}. Correct the plan, "
            "or remove the name from it."
        )


def check_hypotheses(
    hypotheses: Sequence[Hypothesis], analysis: Analysis, topics: Sequence[str]
) -> None:
    """`analysis` is one topic's; a hypothesis about that topic must name one of its contrasts."""
    scores = [contrast.name for contrast in analysis.contrasts]
    for hypothesis in hypotheses:
        if unknown := [name for name in hypothesis.topics if name not in topics]:
            raise InputError(
                f"Hypothesis {hypothesis.name} names the topic {unknown[0]!r}. "
                f"{choices(unknown[0], topics)}"
            )
        if hypothesis.outcome and analysis.name in (hypothesis.topics or topics):
            _check_regression(hypothesis, analysis)
        if hypothesis.score not in scores and analysis.name in (hypothesis.topics or topics):
            remedy = (
                choices(hypothesis.score, scores) if scores else "The formulas compare nothing."
            )
            raise InputError(
                f"Hypothesis {hypothesis.name} names {hypothesis.score!r}, "
                f"which is no contrast. {remedy}"
            )


def _check_regression(hypothesis: Hypothesis, analysis: Analysis) -> None:
    outcomes = analysis.outcomes if isinstance(analysis, IatAnalysis) else None
    name, outcome = hypothesis.name, column_key(hypothesis.outcome)
    if (
        outcomes is None
        or hypothesis.score not in analysis.specification.family.score_names.values()
    ):
        raise InputError(
            f"Hypothesis {name} has an outcome, which needs an IAT with one occasion and the "
            "score caution, ease or nondecision."
        )
    if outcome not in outcomes.table:
        raise InputError(
            f"Hypothesis {name} names the outcome {outcome!r}, which is neither a D-score nor both "
            f"in the participants file and under [regressions]. {choices(outcome, outcomes.table)}"
        )
    if hypothesis.latent and (outcome in SCORES or not outcomes.latent):
        raise InputError(
            f"Hypothesis {name} needs a latent regression. Those are run for outside measures, "
            "under the default specification, unless regressions.latent is false."
        )
