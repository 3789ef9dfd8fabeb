"""A frozen plan in words, to paste into a registry."""

from collections.abc import Sequence
from pathlib import PureWindowsPath

from hsdt.classical.dscores import SCORES
from hsdt.data.raw_table import column_key
from hsdt.engine import gate
from hsdt.plans.analyses import plan_specification
from hsdt.plans.plan import Frozen, Hypothesis, Plan

PREDICTIONS = {
    "positive": "is positive",
    "negative": "is negative",
    "nonzero": "differs from zero",
    "none": "is practically zero",
    "largest": "is larger in size than each other score's",
}
_RULES = (
    "A contrast is *different* from zero if BF01 is at most 1/{factor:g}, and *equivalent* to zero "
    "if BF01 is at least {factor:g} and its 95% HDI lies inside the ROPE; it is undecided "
    "otherwise, and wherever two Monte Carlo errors reach across the threshold."
)
_VERDICTS = (
    "A predicted difference is supported if it is different in the predicted direction, and "
    "contradicted if it is different in the other direction or equivalent. A predicted absence is "
    "supported by equivalence and contradicted by a difference. A topic that fails or does not "
    "converge counts as undecided. Every other contrast is exploratory."
)


_PUBLISHED_RULES = (
    "The regions of practical equivalence (ROPEs) are {ropes}. A contrast is *different* from "
    "zero if BF01 is at most 1/{factor:g}, and *equivalent* to zero if it is at least {factor:g}."
)
_REGRESSIONS = (
    "In each topic we will regress {outcomes} on the posterior means "
    "of the scores, by standardised least squares.{latent} A beta is *different* from zero if its "
    "95% interval excludes zero, which for least squares is the test of the F-change from adding "
    "its score last; failing that, it is *equivalent* to zero if the interval lies inside the "
    "ROPE. It is the largest if the 95% intervals of its size less each other beta's lie above "
    "zero, and is not if one lies below. With several topics we will give plain means, "
    "random-effects "
    "means, and the meta-regression of caution's beta against ease's with its sign reversed."
)
_LATENT = " We will also regress {outcomes} on the latent scores, in a model that holds them all."


def registry_text(plan: Plan, frozen: Frozen) -> str:
    topics = ", ".join(plan.data.topics) or "every topic"
    files = ", ".join(dict.fromkeys(map(_strip_directories, plan.data.trials)))
    hypotheses = [f"- {hypothesis_text(hypothesis, plan)}" for hypothesis in plan.hypotheses]
    sections = {
        "Data": f"We will analyse {topics} in {files}, each topic on its own.",
        "Exclusions": _exclusions(plan),
        "Model": _model(plan),
        "Estimation": _estimation(plan, frozen),
        "Inference": _inference(plan),
        **({"Regressions": _regressions(plan, frozen.outcomes)} if frozen.outcomes else {}),
        "Hypotheses": "\n".join(hypotheses) or "None.",
    }
    return (
        f"# Analysis plan: {plan.title or 'untitled'}\n\n"
        f"Frozen on {frozen.date}. Fingerprint (SHA-256): {frozen.fingerprint}\n"
    ) + "".join(f"\n## {name}\n\n{text}\n" for name, text in sections.items())


def hypothesis_text(hypothesis: Hypothesis, plan: Plan) -> str:
    topics = ", ".join(hypothesis.topics) or "the topics"
    subject = hypothesis.score
    if hypothesis.outcome:
        subject = f"the beta of {'latent ' * hypothesis.latent}{subject} for {hypothesis.outcome}"
    rope = f", against a ROPE of ±{getattr(plan.contrasts, hypothesis.rope):g}"
    return (
        f"{hypothesis.name}: {subject} {PREDICTIONS[hypothesis.direction]}"
        f"{rope * (hypothesis.direction != 'largest')}. The verdict is that of more than "
        f"{hypothesis.share:.0%} of {topics}, or else undecided."
    )


def _strip_directories(pattern: str) -> str:
    """A path outside the plan's directory may name a user or a machine."""
    path = PureWindowsPath(pattern)  # which knows both separators
    return path.name if path.anchor or pattern.startswith(("~", "..")) else pattern


def _regressions(plan: Plan, outcomes: Sequence[str]) -> str:
    if plan.data.participants:  # which may yet get the default outcome
        optional = [name for name in plan.regressions.outcomes if column_key(name) not in outcomes]
        outcomes = [*outcomes, *(f"{name} (where given)" for name in optional)]
    measures = [name for name in outcomes if name not in SCORES]
    has_latent = measures and plan.regressions.latent and not plan.model.published
    return _REGRESSIONS.format(
        outcomes=", ".join(name.upper() if name in SCORES else name for name in outcomes),
        latent=_LATENT.format(outcomes=", ".join(measures)) if has_latent else "",
    )


def _model(plan: Plan) -> str:
    specification = plan_specification(plan)
    if plan.model.published:
        return specification.family.describe()
    lines = [specification.family.describe(), ""]
    if plan.model.equations:
        lines += ["```", plan.model.equations.strip(), "```", ""]
    for parameter in specification.parameters:
        name, prior = parameter.name, parameter.prior
        if parameter.fixed is not None:
            lines.append(f"- {name} is fixed at {parameter.fixed:g}.")
            continue
        spreads = (
            "It is common to all participants."
            if parameter.shared and "|" not in parameter.formula
            else f"SDs: levels half-N({prior.spread:g}), effects half-N({prior.effect_spread:g})."
        )
        lines.append(
            f"- `{name} ~ {parameter.formula}`, {parameter.link.name} link. Level "
            f"N({prior.mean:g}, {prior.sd:g}), effects N(0, {prior.effect_sd:g}). {spreads}"
        )
    return "\n".join(lines) + (
        "\n\nPriors are on the link scale, and N(m, s) has SD s. Unless stated otherwise, every "
        "within-participant term varies over participants, with an "
        f"LKJ({specification.lkj_shape:g}) prior on the correlations."
    )


def _estimation(plan: Plan, frozen: Frozen) -> str:
    sampling = plan.sampling
    return (
        f"We will sample with Stan's No-U-Turn sampler through hsdt {frozen.hsdt} and its "
        f"{sampling.backend} back end, in "
        f"{sampling.chains} chains of {sampling.draws} to {sampling.max_draws} draws, with seed "
        f"{sampling.seed}. A fit counts as converged if it has no divergent transition, every "
        f"group-level quantity has R-hat of at most {gate.MOST_R_HAT} and bulk and tail effective "
        f"sample sizes of at least {gate.LEAST_ESS}, and {gate.PARTICIPANTS_WITHIN:.0%} of "
        f"participants' scores have R-hat of at most {gate.MOST_PARTICIPANT_R_HAT}."
    )


def _inference(plan: Plan) -> str:
    rules = plan.contrasts
    if plan.model.published:
        ropes = f"±{rules.small:g}, ±{rules.moderate:g} and ±{rules.large:g}"
        return f"{_PUBLISHED_RULES.format(ropes=ropes, factor=rules.bayes_factor)} {_VERDICTS}"
    return (
        "Differences will be standardised by the root mean variance between participants on the "
        "link scale. BF01 is the posterior over the prior odds, under a Cauchy(0, 1) prior, that "
        f"this lies in a region of practical equivalence (ROPE) of ±{rules.small:g}, "
        f"±{rules.moderate:g} or ±{rules.large:g}. "
        f"{_RULES.format(factor=rules.bayes_factor)} {_VERDICTS}"
    )


def _exclusions(plan: Plan) -> str:
    rules = plan.exclusions
    left_out = ["trials with no value in a column that the model uses"]
    if plan.model.name == "iat":
        left_out += [
            *["error trials"] * (plan.model.errors == "dropped"),
            f"times outside {rules.fastest:g}–{rules.slowest:g} s",
            "participants who lack a combined block or used one key throughout a block",
            *["participants with over 10% of combined-block trials under 300 ms"]
            * rules.fast_responders,
        ]
    if plan.data.window:
        left_out.append("times outside {:g}–{:g} s".format(*plan.data.window))
    if rules.participants:
        left_out.append(
            f"the participants listed in the frozen plan ({len(set(rules.participants))})"
        )
    return f"We will leave out {'; '.join(left_out)}."
