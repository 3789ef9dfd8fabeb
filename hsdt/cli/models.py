"""`hsdt fit`, `predict`, `measures`, `nested` and `recover`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from hsdt.cli import common
from hsdt.errors import InputError


class Method(StrEnum):
    bayes = "bayes"
    pooled = "pooled"
    individual = "individual"


Data = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Trials or counts.")]
Wide = Annotated[
    str | None,
    typer.Option(metavar="TEMPLATE", help="Names of count columns, as in '{signal}_{response}'."),
]
Noise = Annotated[str, typer.Option(metavar="A,B", help="The values of signal that mean noise.")]
Scale = Annotated[
    str, typer.Option(metavar="A,B", help="The responses, from no (or lower) to yes (or upper).")
]
Stimuli = Annotated[
    str, typer.Option(metavar="A,B,C,D", help="For quad: target1, target2, good, bad.")
]
Restrict = Annotated[
    list[str] | None, typer.Option(metavar="'A = B'", help="Parameters set equal, or to a value.")
]
Bound = Annotated[
    list[str] | None, typer.Option(metavar="NAME=LOW:HIGH", help="A bound for maximum likelihood.")
]
Starts = Annotated[int | None, typer.Option(help="Starting points for maximum likelihood.")]
Scaling = Annotated[float, typer.Option(help="The noise s of ddm: 1 or 0.1.")]
Distribution = Annotated[str, typer.Option(help="Of evidence: normal or logistic.")]


def fit(
    model: Annotated[
        str,
        typer.Argument(help="evsd, uvsd, dpsd, msd, 1htm, 2htm, pd, quad, rdm, ddm or FILE.eqn."),
    ],
    files: Data,
    out: common.Out,
    replace: common.Replace = False,
    formula: common.Formulas = None,
    method: Annotated[
        Method, typer.Option(help="The last two are maximum likelihood.")
    ] = Method.bayes,
    column: common.Columns = None,
    participants: common.Participants = None,
    topic: common.Topic = None,
    wide: Wide = None,
    noise: Noise = "",
    scale: Scale = "",
    stimuli: Stimuli = "",
    restrict: Restrict = None,
    distribution: Distribution = "normal",
    criteria: Annotated[str, typer.Option(help="own, or shared up to a shift.")] = "own",
    items: Annotated[bool, typer.Option("--items", help="Add crossed item effects.")] = False,
    deadline: Annotated[float, typer.Option(help="In seconds; an empty time is a timeout.")] = 0,
    window: Annotated[
        str, typer.Option(metavar="FASTEST,SLOWEST", help="The times that are kept, in seconds.")
    ] = "",
    corrections: Annotated[
        bool, typer.Option("--corrections", help="An error's time runs to its correction.")
    ] = False,
    coding: Annotated[str, typer.Option(help="Of rdm's drifts: match or response.")] = "auto",
    scaling: Scaling = 1,
    time_scale: Annotated[
        float, typer.Option(help="A typical time in seconds, for default priors; 0 infers it.")
    ] = 0,
    bins: Annotated[
        str, typer.Option(metavar="Q,Q", help="Minimise chi-square over bins at these quantiles.")
    ] = "",
    error_bins: Annotated[
        str | None, typer.Option(metavar="Q,Q", help="Other quantiles for errors; '' for one bin.")
    ] = None,
    cells: Annotated[
        str, typer.Option(metavar="A,B", help="More columns for the cells of G².")
    ] = "",
    prior: common.Priors = None,
    bound: Bound = None,
    starts: Starts = None,
    seed: common.Seed = 1,
    draws: common.Draws = None,
    max_draws: common.MaxDraws = None,
    plain: common.Plain = False,
    backend: common.Backend = common.BackendName.stanli,
    cores: common.Cores = None,
) -> None:
    """Fit a signal-detection, threshold, tree, racing-diffusion or diffusion model."""
    from hsdt.study import fitting

    with common.reserve(out, replace, *files, participants):
        fitted = fitting.fit(
            model,
            files,
            method=method.value,
            formulas=formula or [],
            **_reading(column, participants, topic, wide, noise, scale),
            stimuli=common.listed(stimuli),
            restrictions=restrict or [],
            distribution=distribution,
            criteria=criteria,
            items=items,
            deadline=deadline,
            window=common.listed(window),
            corrections=corrections,
            coding=coding,
            scaling=scaling,
            time_scale=time_scale,
            **_bins(bins, error_bins),
            cells=common.listed(cells),
            priors=common.prior_settings(prior),
            bounds=_bounds(bound),
            starts=starts,
            seed=seed,
            sampling=common.sampling_settings(draws, max_draws, plain, backend),
            cores=cores,
        )
        common.finish(fitted, out)


def predict(
    model: Annotated[str, typer.Argument(help="ddm or rdm.")],
    values: Annotated[Path, typer.Argument(help="A row a condition, a column a parameter.")],
    scaling: Scaling = 1,
) -> None:
    """Print the response rates and time quantiles that parameter values predict, as CSV."""
    from hsdt.study import prediction

    common.print_csv(prediction.predict(model, values, scaling=scaling))


def measures(
    files: Data,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write all tables and a report.")
    ] = None,
    replace: common.Replace = False,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column of conditions.")
    ] = None,
    bias: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Its levels are points on one ROC.")
    ] = None,
    correction: Annotated[str, typer.Option(help="loglinear, extremes or none.")] = "loglinear",
    individual_curves: Annotated[
        bool, typer.Option("--individual-curves", help="Least-squares curves for each participant.")
    ] = False,
    column: common.Columns = None,
    participants: common.Participants = None,
    topic: common.Topic = None,
    wide: Wide = None,
    noise: Noise = "",
    scale: Scale = "",
) -> None:
    """d', c, ROCs and their tests. Without --out, print the measures as CSV."""
    from hsdt.study.measures import measures as compute

    options: dict[str, Any] = _reading(column, participants, topic, wide, noise, scale)
    options["correction"] = correction
    with common.reserve(out, replace, *files, participants):
        tables = compute(
            files, by=by or [], bias=bias, individual_curves=individual_curves, **options
        )
        if out is not None:
            common.finish(tables, out)
    print(tables.summary, file=sys.stderr)
    common.print_csv(tables["measures"])


def nested(
    restricted: Annotated[Path, typer.Argument(help="The folder of the smaller model's fit.")],
    full: Annotated[Path, typer.Argument(help="The folder of the larger model's fit.")],
) -> None:
    """Print the likelihood-ratio test of two maximum-likelihood fits as CSV."""
    from hsdt.study.maximum_likelihood import nested_test

    common.print_csv(nested_test(restricted, full))


def recover(
    models: Annotated[str, typer.Argument(metavar="MODEL,MODEL", help="Such as uvsd,2htm.")],
    files: Data,
    out: common.Out,
    replace: common.Replace = False,
    formula: common.Formulas = None,
    method: Annotated[str, typer.Option(help="pooled or individual.")] = "pooled",
    sets: Annotated[int, typer.Option(help="Data sets to simulate from each model.")] = 200,
    column: common.Columns = None,
    participants: common.Participants = None,
    topic: common.Topic = None,
    wide: Wide = None,
    noise: Noise = "",
    scale: Scale = "",
    restrict: Restrict = None,
    distribution: Distribution = "normal",
    bound: Bound = None,
    starts: Starts = None,
    seed: common.Seed = 1,
) -> None:
    """Find by simulation how well these data can tell models apart."""
    from hsdt.study import recovery

    with common.reserve(out, replace, *files, participants):
        tables = recovery.recover(
            common.listed(models),
            files,
            formulas=formula or [],
            method=method,
            sets=sets,
            **_reading(column, participants, topic, wide, noise, scale),
            restrictions=restrict or [],
            distribution=distribution,
            bounds=_bounds(bound),
            starts=starts,
            seed=seed,
        )
        common.finish(tables, out)


def _reading(
    column: list[str] | None,
    participants: Path | None,
    topic: str | None,
    wide: str | None,
    noise: str,
    scale: str,
) -> dict[str, Any]:
    return {
        "columns": common.assignments(column, "--column"),
        "participants": participants,
        "topic": topic,
        "wide": wide,
        "noise": common.listed(noise),
        "scale": common.listed(scale),
    }


def _bins(bins: str, error_bins: str | None) -> dict[str, Any]:
    of_errors = None if error_bins is None else common.listed(error_bins)
    return {"bins": common.listed(bins), "error_bins": of_errors}


def _bounds(texts: list[str] | None) -> dict[str, Any]:
    bounds = {
        name: value.split(":") for name, value in common.assignments(texts, "--bound").items()
    }
    for name, ends in bounds.items():
        if len(ends) != 2:
            raise InputError(
                f"--bound takes NAME=LOW:HIGH, such as {name}=0.2:3, not {name}={':'.join(ends)}."
            )
    return bounds
