"""The IAT analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from hsdt import progress as progress_module
from hsdt.classical.dscores import SCORES
from hsdt.data.choices import by_accuracy
from hsdt.data.exclusions import Dataset
from hsdt.data.iat import read_iat
from hsdt.data.iat_blocks import BLOCKS, COMBINED_BLOCKS, IatLayout
from hsdt.data.iat_exclusions import IatExclusions, exclude_for_model
from hsdt.data.raw_table import column_key
from hsdt.data.sources import Inputs
from hsdt.data.table import Source
from hsdt.design.hierarchy import varies_within
from hsdt.errors import InputError, format_option
from hsdt.models.iat_options import IatModel
from hsdt.models.iat_simulation import simulate_iat
from hsdt.models.specification import Priors
from hsdt.options import to_mapping, validated
from hsdt.study.analysis import FEWEST_PARTICIPANTS
from hsdt.study.catalogue import check_keywords
from hsdt.study.dscores import compute_dscore_tables
from hsdt.study.fit import Fit
from hsdt.study.iat_analysis import IatAnalysis
from hsdt.study.published import PublishedAnalysis, pooled_participants, with_individuals
from hsdt.study.regressions import Outcomes, Regressions
from hsdt.study.settings import SamplingOptions, resolve_sampling

_MAX_D_SCORE = 3.0  # D is within 2 when its blocks have equal sizes


def prepare_iat(
    trials: Source | Sequence[Source],
    *,
    participants: Source | None = None,
    columns: Mapping[str, str] | None = None,
    topic: str | None = None,
    exclude: Sequence[str] = (),
    formulas: str | Sequence[str] = (),
    priors: Priors | None = None,
    spec: str = "default",
    equal_nondecision: bool = False,
    all_blocks: bool = False,
    errors: str = "dropped",
    exclusions: Mapping[str, object] | None = None,
    outcomes: str | Sequence[str] | None = None,
    latent: bool = True,
    allow_unmatched: bool = False,
    **layout: Any,
) -> IatAnalysis:
    """Read and check an IAT and its model, without sampling.

    Args:
        trials: A file, a DataFrame, or several.
        participants: A file or DataFrame with one row a participant, for formulas and regressions.
        columns: The column for each role whose name differs, as in `{"rt_ms": "latency"}`.
        topic: The one topic to analyse, where a `topic` column holds several.
        exclude: Participants to leave out.
        formulas: Such as `"scores ~ group"` or `"threshold ~ block * occasion"`.
        priors: Changes to the priors, as in `{"drift": {"effect_sd": 0.2}}`.
        spec: `default`, or `published` for the model of LaFollette et al. (2026).
        equal_nondecision: Hold non-decision time equal across blocks.
        all_blocks: Model the two single-task blocks too.
        errors: `first` or `corrected` models errors too, by the key press that their time runs to.
        exclusions: Changes to `fastest`, `slowest` (seconds) and `fast_responders`.
        outcomes: Columns of `participants` to regress on the scores, beside the D-scores. By
            default `explicit`, if there is such a column.
        latent: Whether to regress them on the latent scores too, which takes a fit for each.
        allow_unmatched: Accept names in `exclude`, `blocks` and `skip` that match nothing, as one
            topic of a study must, and list them in `dataset.unmatched`.
        layout: `compatible`, `blocks` and `skip`, for files that are not tidy.
    """
    check_keywords(layout, prepare_iat, IatLayout)
    model = validated(
        IatModel,
        {
            "spec": spec,
            "equal_nondecision": equal_nondecision,
            "all_blocks": all_blocks,
            "errors": errors,
        },
    )
    rules = validated(IatExclusions, model.exclusions() | to_mapping("exclusions", exclusions))
    outcome_option = {} if outcomes is None else {"outcomes": outcomes}
    regressions = validated(Regressions, {"latent": latent} | outcome_option)
    named = [column_key(name) for name in regressions.outcomes]
    measures = list(dict.fromkeys([*SCORES, "explicit", *named]))
    inputs = Inputs(trials, participants, columns or {}, topic, exclude, measures, allow_unmatched)

    priors = to_mapping("priors", priors)
    wanted = model.specification(rules, formulas, priors).columns
    reading = validated(IatLayout, layout)
    everything = read_iat(inputs, wanted, reading)
    required_outcomes = [] if outcomes is None else named
    if missing := [name for name in required_outcomes if name not in everything.measures]:
        raise InputError(
            f"The outcome {missing[0]!r} in {format_option('outcomes')} must be a column of the "
            f"participants file, which {format_option('participants')} names."
        )
    blocks = BLOCKS if all_blocks or model.published else COMBINED_BLOCKS
    with_errors = model.errors != "dropped"
    pooled = pooled_participants(everything) if model.published else []
    dataset = exclude_for_model(everything, rules, blocks, wanted, with_errors, pooled)
    dataset.require_participants(FEWEST_PARTICIPANTS)
    modelled = dataset.trials.filter(
        ["participant", "block", "rt", "response", *(name for name in wanted if name != "block")]
    )
    responses = tuple(sorted(modelled["response"].unique())) if "response" in modelled else ()
    if with_errors:
        modelled = modelled.assign(**by_accuracy(dataset.trials, model.errors == "corrected"))
    options = model.model_dump() | reading.model_dump()
    options |= {"exclusions": rules.model_dump(), "responses": responses}
    dataset = replace(dataset, trials=modelled)
    analysis = (PublishedAnalysis if model.published else IatAnalysis).check(
        model.specification(rules, formulas, priors, responses),
        with_individuals(dataset) if model.published else dataset,
        options,
        inputs.name,
    )
    candidates = [name for name in wanted if name not in ("block", "phase", "item")]
    occasions = [name for name in candidates if varies_within(modelled, name)]
    if not occasions:
        return _with_outcomes(analysis, everything, named, latent and not model.published)
    # One D-score over several occasions would mislead.
    reason = f"{occasions[0]} varies within participants, so there are no D-scores or regressions"
    if required_outcomes:
        raise InputError(
            f"{format_option('outcomes', required_outcomes)} cannot be regressed: {reason}. "
            "Remove the outcomes, or analyse one occasion."
        )
    notes = [*analysis.dataset.notes, f"Column {reason}."]
    return replace(analysis, dataset=replace(analysis.dataset, notes=notes))


def _with_outcomes(
    analysis: IatAnalysis, everything: Dataset, named: list[str], latent: bool
) -> IatAnalysis:
    classical, measures = compute_dscore_tables(everything)[0], everything.measures
    dscores = classical["dscores"].set_index("participant")
    given = measures.filter(SCORES).dropna(axis=1, how="all")
    _check_given_dscores(given)
    dscores = dscores.assign(**given)
    reliability = classical["reliability"][~classical["reliability"]["score"].isin(list(given))]
    notes = [f"{', '.join(given)} are the participants file's."] if given.shape[1] else []
    return replace(
        analysis,
        dataset=replace(analysis.dataset, notes=analysis.dataset.notes + notes),
        dscores={"dscores": dscores.reset_index(), "reliability": reliability},
        outcomes=Outcomes(dscores.assign(**measures.filter(named)), latent),
    )


def _check_given_dscores(scores: pd.DataFrame) -> None:
    """Survey items are often named D1, D2 and so on."""
    for name, values in scores.items():
        known = values.dropna()
        if (known.abs() > _MAX_D_SCORE).any() or (known % 1 == 0).all():
            raise InputError(
                f"Column {name!r} of the participants file would replace that D-score, but its "
                f"values, such as {max(known, key=abs):g}, are not D-scores. Rename the column."
            )


def fit_iat(
    trials: Source | Sequence[Source],
    *,
    seed: int = 1,
    sampling: SamplingOptions = None,
    cores: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Fit:
    """Fit the IAT model. `options` are those of `prepare_iat`.

    Args:
        seed: The same seed gives the same result.
        sampling: Changes to `chains`, `draws`, `max_draws` and `fast`.
        cores: How many chains run at once; all available cores by default.
        progress: Whether to show messages and progress bars.
    """
    check_keywords(options, fit_iat, prepare_iat, IatLayout)
    settings = resolve_sampling(seed, sampling)
    with progress_module.showing(progress):
        return prepare_iat(trials, **options).run(settings, cores=cores)


def demo(seed: int = 1, progress: bool = True, *, sampling: SamplingOptions = None) -> Fit:
    """The IAT analysis of a small simulated example, in which only ease differs between blocks."""
    analysis = prepare_iat(simulate_iat(50, ease=-0.35))
    note = (
        "These data are simulated. In truth, mean log drift is 0.35 lower in the incompatible "
        "block, and caution and non-decision time do not differ on average."
    )
    dataset = replace(analysis.dataset, notes=[note])
    with progress_module.showing(progress):
        settings = resolve_sampling(seed, sampling)
        return replace(analysis, dataset=dataset, name="Simulated example").run(settings)
