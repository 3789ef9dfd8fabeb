"""`hsdt iat`, `demo`, `dscore` and `power`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from hsdt.cli import common


class Spec(StrEnum):
    default = "default"
    published = "published"


class Errors(StrEnum):
    dropped = "dropped"
    first = "first"
    corrected = "corrected"


Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Trials or an export; or a folder.")
]
Compatible = Annotated[
    str, typer.Option(metavar="A/B", help="For Project Implicit: a compatible pair.")
]
Block = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KIND=LABELS", help="Your labels for compatible, incompatible or practice."
    ),
]
Skip = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN=LABELS", help="Rows that are not trials.")
]


def demo(
    out: common.Out = Path("hsdt-demo"),
    replace: common.Replace = False,
    seed: common.Seed = 1,
    backend: common.Backend = common.BackendName.stanli,
) -> None:
    """Analyse a small simulated IAT."""
    from hsdt.study import iat

    with common.reserve(out, replace):
        common.finish(iat.demo(seed, sampling={"backend": backend.value}), out)


def iat(
    files: Files,
    out: common.Out,
    replace: common.Replace = False,
    participants: common.Participants = None,
    column: common.Columns = None,
    topic: common.Topic = None,
    compatible: Compatible = "",
    block: Block = None,
    skip: Skip = None,
    spec: Annotated[
        Spec, typer.Option(help="published is that of LaFollette et al. (2026).")
    ] = Spec.default,
    formula: common.Formulas = None,
    prior: common.Priors = None,
    equal_nondecision: Annotated[
        bool, typer.Option("--equal-nondecision", help="One non-decision time for all blocks.")
    ] = False,
    all_blocks: Annotated[
        bool, typer.Option("--all-blocks", help="Model the single-task blocks too.")
    ] = False,
    errors: Annotated[
        Errors, typer.Option(help="Model errors too, timed to the first or the corrected press.")
    ] = Errors.dropped,
    outcome: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="A measure to regress on the scores; default explicit."
        ),
    ] = None,
    latent: Annotated[bool, typer.Option(help="Regress it on the latent scores too.")] = True,
    seed: common.Seed = 1,
    draws: common.Draws = None,
    max_draws: common.MaxDraws = None,
    plain: common.Plain = False,
    backend: common.Backend = common.BackendName.stanli,
    cores: common.Cores = None,
) -> None:
    """Analyse one IAT, from trials to a report.

    To test whether the scores differ between groups: --formula 'scores ~ group'.
    """
    from hsdt.study.iat import fit_iat

    with common.reserve(out, replace, *files, participants):
        fit = fit_iat(
            files,
            participants=participants,
            columns=common.assignments(column, "--column"),
            topic=topic,
            **_layout(compatible, block, skip),
            formulas=formula or [],
            priors=common.prior_settings(prior),
            spec=spec.value,
            outcomes=outcome or None,
            latent=latent,
            equal_nondecision=equal_nondecision,
            all_blocks=all_blocks,
            errors=errors.value,
            seed=seed,
            sampling=common.sampling_settings(draws, max_draws, plain, backend),
            cores=cores,
        )
        common.finish(fit, out)


def dscore(
    files: Files,
    column: common.Columns = None,
    topic: common.Topic = None,
    compatible: Compatible = "",
    block: Block = None,
    skip: Skip = None,
    seed: Annotated[int, typer.Option(help="For the random splits of the reliability.")] = 1,
) -> None:
    """Print each participant's six D-scores as CSV."""
    from hsdt.study.dscores import dscores

    columns = common.assignments(column, "--column")
    tables = dscores(
        files, columns=columns, topic=topic, seed=seed, **_layout(compatible, block, skip)
    )
    print(tables.summary, file=sys.stderr)
    common.print_csv(tables["dscores"])


def power(
    f2: Annotated[float, typer.Argument(help="Cohen's f²: 0.02 small, 0.15 medium, 0.35 large.")],
    participants: Annotated[int | None, typer.Option(help="Give the power of this many.")] = None,
    power: Annotated[float, typer.Option(help="Give the number needed for this power.")] = 0.95,
    predictors: Annotated[int, typer.Option(help="All those in the regression.")] = 3,
    tested: Annotated[int, typer.Option(help="Those whose F-change is tested.")] = 1,
    alpha: float = 0.05,
) -> None:
    """Print the power analysis of a regression on the scores as CSV."""
    from hsdt.classical.power import regression_power

    table = regression_power(
        f2,
        participants=participants,
        power=power,
        predictors=predictors,
        tested=tested,
        alpha=alpha,
    )
    common.print_csv(table)


def _layout(compatible: str, block: list[str] | None, skip: list[str] | None) -> dict[str, Any]:
    def listed(texts: list[str] | None, option: str) -> dict[str, list[str]]:
        return {
            key: common.listed(value) for key, value in common.assignments(texts, option).items()
        }

    return {
        "compatible": compatible,
        "blocks": listed(block, "--block"),
        "skip": listed(skip, "--skip"),
    }
