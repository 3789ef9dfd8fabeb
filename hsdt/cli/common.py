"""Options and endings that the commands share."""

import sys
from contextlib import AbstractContextManager, nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hsdt.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

    from hsdt.study.fit import Fit
    from hsdt.study.tables import Tables

NOT_CONVERGED = 3


class BackendName(StrEnum):
    stanli = "stanli"
    cmdstan = "cmdstan"


Out = Annotated[Path, typer.Option(metavar="DIR", help="The directory to write the results to.")]
Replace = Annotated[
    bool, typer.Option("--replace", help="Overwrite a different result or an edited file.")
]
Participants = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="One row a participant, for formulas and regressions."),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(metavar="ROLE=NAME", help="The column for a role, such as rt_ms=latency."),
]
Topic = Annotated[str | None, typer.Option(help="The one topic to analyse, of several.")]
Formulas = Annotated[
    list[str] | None,
    typer.Option(metavar="'PARAMETER ~ TERMS'", help="What a parameter depends on; repeatable."),
]
Priors = Annotated[
    list[str] | None,
    typer.Option(metavar="PARAMETER.KEY=NUMBER", help="A prior, such as drift.effect_sd=0.2."),
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Draws = Annotated[int | None, typer.Option(help="Draws a chain before the gate is first tried.")]
MaxDraws = Annotated[int | None, typer.Option(help="The budget of draws a chain.")]
Plain = Annotated[
    bool, typer.Option("--plain", help="Sample without quadrature or preconditioning (slow).")
]
Backend = Annotated[
    BackendName,
    typer.Option(
        case_sensitive=False, help="stanli needs no compiler; cmdstan is compiled, for large runs."
    ),
]
Cores = Annotated[int | None, typer.Option(min=1, help="Chains to run at once; default all cores.")]


def assignments(texts: list[str] | None, option: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts or []:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals and value):
            raise InputError(f"{option} takes NAME=VALUE, not {text!r}.")
        if found.setdefault(key, value) != value:
            raise InputError(f"{option} sets {key!r} twice.")
    return found


def listed(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def prior_settings(texts: list[str] | None) -> dict[str, dict[str, object]]:
    priors: dict[str, dict[str, object]] = {}
    for name, value in assignments(texts, "--prior").items():
        parameter, dot, key = name.rpartition(".")
        if not dot:
            raise InputError(
                f"--prior takes PARAMETER.KEY=NUMBER, such as {name}.sd=0.5, not {name}={value}."
            )
        priors.setdefault(parameter, {})[key] = value
    return priors


def sampling_settings(
    draws: int | None, max_draws: int | None, plain: bool, backend: BackendName
) -> dict[str, object]:
    given = {"draws": draws, "max_draws": max_draws, "fast": not plain, "backend": backend.value}
    return {name: value for name, value in given.items() if value is not None}


def reserve(
    out: Path | None, replace: bool, *inputs: str | Path | None
) -> AbstractContextManager[object]:
    """Lock and check `out`, if it is given, for the duration of a command."""
    from hsdt.study.overwrite import reserve_output

    if out is None and replace:
        raise InputError("--replace needs --out.")
    return nullcontext() if out is None else reserve_output(out, replace=replace, inputs=inputs)


def print_csv(table: DataFrame) -> None:
    from hsdt.study.folders import name_write_errors, write_csv

    with name_write_errors("standard output"):
        write_csv(table, sys.stdout)
        sys.stdout.flush()


def finish(fit: Fit | Tables, out: Path) -> None:
    fit.save(out)
    conclude(fit, out)


def conclude(fit: Fit | Tables, out: Path) -> None:
    print(f"{fit}\nReport: {out / 'report.html'}", file=sys.stderr)
    raise typer.Exit(0 if fit.converged else NOT_CONVERGED)
