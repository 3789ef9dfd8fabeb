"""A methods paragraph that follows from what was run."""

from collections.abc import Mapping, Sequence

from hsdt.engine.sampler import RESTART_CAUSES
from hsdt.inference.regressions import LATENT
from hsdt.inference.results import Results


def methods_paragraph(fit: Results) -> str:
    how = [_hierarchy(fit), _sampling(fit), _tests(fit)] if fit.is_bayesian else [_likelihood(fit)]
    how = [_sampling(fit)] if fit.is_published else [_formulas(fit), *how]
    sentences = [_data(fit), fit.description["model"], *how, _regressions(fit)]
    return " ".join(sentence for sentence in sentences if sentence)


def format_backend(provenance: Mapping[str, object]) -> str:
    """Return the back end's name and version, or nothing where the provenance names none."""
    titles = {"stanli": "stanli", "cmdstan": "CmdStan"}
    return "".join(f"{titles[key]} {provenance[key]}" for key in titles if key in provenance)


def _data(fit: Results) -> str:
    about, exclusions = fit.description, fit.exclusions
    text = f"We analysed {about['trials']:,} trials from {about['participants']:,} participants"
    reasons = []
    for (excluded, reason), rows in exclusions.groupby(["excluded", "reason"], sort=False):
        count = len(rows) if excluded == "participant" else rows["trials"].sum()
        noun = "participant" if excluded == "participant" else "trial"
        reasons.append(f"{count:,} {noun}{'s' * int(count != 1)} ({reason})")
    return text + (f", after leaving out {', '.join(reasons)}." if reasons else ".")


def _formulas(fit: Results) -> str:
    specification = fit.specification
    formulas = "; ".join(
        f"{specification['links'][name]}({name}) ~ {formula}".replace(f"identity({name})", name)
        for name, formula in specification["formulas"].items()
    )
    fixed = "".join(
        f" {name} was fixed at {value:g}." for name, value in specification["fixed"].items()
    )
    return f"The formulas were {formulas}.{fixed}"


def _likelihood(fit: Results) -> str:
    specification = fit.specification
    whose = "each participant's data" if specification["method"] == "individual" else "pooled data"
    how = "maximum likelihood"
    if cuts := specification.get("bins"):
        how = f"minimising chi-square over bins cut at the quantiles {', '.join(map(str, cuts))}"
        if (errors := specification["error_bins"]) is not None:
            how += f" (for errors, {', '.join(map(str, errors)) or 'one bin'})"
    limits = [
        f"{name} in [{low:g}, {high:g}]" for name, (low, high) in specification["bounds"].items()
    ] + [text for text in specification["options"]["restrictions"] if "[" in text]
    backend = format_backend(fit.provenance)
    software = f"hsdt {fit.provenance['hsdt']}" + (f" with {backend}" if backend else "")
    return (
        f"The model was fitted to {whose} by {how} in {software}, "
        f"from {specification['starts']} starts{', with ' * bool(limits)}{', '.join(limits)}."
    )


def _hierarchy(fit: Results) -> str:
    specification, text = fit.specification, ""
    if groupings := " and ".join(f"{name}s" for name in fit.description["varying"]):
        text += (
            f" Coefficients that varied over {groupings} were multivariate normal, with "
            f"half-normal priors on their SDs and an "
            f"LKJ({specification['priors']['correlation']['shape']:g}) "
            "prior on their correlations."
        )
    return f"{text} Population coefficients had the normal priors in the table of priors.".strip()


def _sampling(fit: Results) -> str:
    figures, versions = fit.diagnostics, fit.provenance
    text = (
        f"The posterior was sampled with hsdt {versions['hsdt']} and Stan's No-U-Turn sampler "
        f"({format_backend(versions)}, seed {versions['seed']}), in {figures['chains']} "
        f"chains of {figures['draws_per_chain']:,} draws from dispersed starts."
    )
    if figures["quadrature"]:
        text += (
            " Sums over trials were computed by Gauss quadrature and checked against the exact "
            "likelihood."
        )
    text += _describe_recovery(figures["remedies"])
    if not fit.converged:
        return f"{text} The fit did not converge ({'; '.join(figures['faults'])})."
    least_ess = min(figures["min_ess_bulk"], figures["min_ess_tail"])
    return (
        f"{text} The reported draws had no divergent transition, and every group-level quantity "
        f"had R-hat of at most {figures['max_r_hat']:.3f} and at least {int(least_ess):,} "
        "effective draws."
    )


def _describe_recovery(remedies: Sequence[str]) -> str:
    """Return what the sampler did between its first run and the reported draws."""
    if not remedies:
        return ""
    restart_counts = {
        cause: sum(remedy.endswith(f": {action}.") for remedy in remedies)
        for action, cause in RESTART_CAUSES.items()
    }
    restarts = [f"{count} for {cause}" for cause, count in restart_counts.items() if count]
    text = " Sampling continued until the convergence criteria were met or its budget was spent."
    if restarts:
        text += f" Earlier runs were discarded: {', '.join(restarts)}."
    return text


def _regressions(fit: Results) -> str:
    if fit.regressions.empty:
        return ""
    text = "Outcomes were regressed on the scores' posterior means by standardised least squares."
    if (fit.regressions["method"] == LATENT).any():
        text += (
            " Outside measures were also regressed on the latent link-scale scores, in a second "
            "fit in which they and the participants' coefficients were jointly normal."
        )
    return text


def _tests(fit: Results) -> str:
    rules = fit.specification["equivalence"]
    if fit.contrasts.empty:
        return ""
    return (
        "Differences were standardised by the root mean variance between participants on the link "
        f"scale, and tested against regions of practical equivalence of ±{rules['small']:g}, "
        f"±{rules['moderate']:g} and ±{rules['large']:g} by interval Bayes factors under a "
        f"Cauchy(0, 1) prior. BF01 of {rules['bayes_factor']:g} or more with the 95% HDI "
        f"inside the region accepted equivalence, and {1 / rules['bayes_factor']:.3g} or "
        "less rejected it."
    )
