"""`hsdt check`, `compare`, `sensitivity`, `calibrate`, `design` and `audit`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hsdt.cli import common
from hsdt.cli.plans import PlanFile

if TYPE_CHECKING:
    from hsdt.study.tables import Tables

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A fit's folder.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Write all tables and a report too.")]
Pilot = Annotated[Path | None, typer.Option(metavar="DIR", help="A fit to take true values from.")]
Sets = Annotated[int, typer.Option(help="Data sets to simulate.")]
Sizes = Annotated[str, typer.Option(metavar="N,N", help="Sizes to try.")]
Slurm = Annotated[bool, typer.Option("--slurm", help="Run as a SLURM job array.")]


def check(
    source: Annotated[Path, typer.Argument(metavar="DIR|PLAN", help="A fit's folder, or a plan.")],
    prior: Annotated[bool, typer.Option("--prior", help="Simulate from the priors.")] = False,
    out: Out = None,
    replace: common.Replace = False,
    seed: common.Seed = 1,
) -> None:
    """Print predictive checks as CSV, and name the participants who fit badly."""
    from hsdt.plans import checking

    with common.reserve(out, replace, source):
        _finish(checking.check(source, prior=prior, seed=seed), out)


def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Fits of the same data.")],
    refit: Annotated[
        bool | None,
        typer.Option(help="Refit without influential trials; by default, where it may matter."),
    ] = None,
    out: Out = None,
    replace: common.Replace = False,
    backend: common.Backend = common.BackendName.stanli,
    cores: common.Cores = None,
) -> None:
    """Print fits compared by PSIS-LOO, best first, as CSV."""
    from hsdt.study import comparison

    with common.reserve(out, replace, *folders):
        _finish(comparison.compare(folders, refit=refit, backend=backend.value, cores=cores), out)


def sensitivity(
    folder: Folder,
    out: Out = None,
    replace: common.Replace = False,
    backend: common.Backend = common.BackendName.stanli,
    cores: common.Cores = None,
) -> None:
    """Print each contrast and Bayes factor under narrower and wider priors, as CSV."""
    from hsdt.study.sensitivity import sensitivity as analyse

    with common.reserve(out, replace, folder):
        _finish(analyse(folder, backend=backend.value, cores=cores), out)


def calibrate(
    plan: PlanFile,
    out: common.Out,
    sets: Sets = 200,
    pilot: Pilot = None,
    slurm: Slurm = False,
    replace: common.Replace = False,
    cores: common.Cores = None,
) -> None:
    """Simulation-based calibration and parameter recovery for a plan's model. Resumable."""
    from hsdt.plans import simulations

    running: dict[str, Any] = {"slurm": slurm, "replace": replace, "cores": cores}
    common.conclude(simulations.calibrate(plan, out, sets=sets, pilot=pilot, **running), out)


def design(
    plan: PlanFile,
    out: common.Out,
    effect: Annotated[
        list[str] | None, typer.Option(metavar="CONTRAST=SIZE", help="A standardised effect.")
    ] = None,
    pilot: Pilot = None,
    participants: Sizes = "",
    trials: Sizes = "",
    sets: Sets = 50,
    slurm: Slurm = False,
    replace: common.Replace = False,
    cores: common.Cores = None,
) -> None:
    """The chance of each ROPE decision, and reliability, by size of study. Resumable."""
    from hsdt.plans import simulations

    assignments = common.assignments(effect, "--effect")
    effects: dict[str, Any] = {name: size.replace(",", ".") for name, size in assignments.items()}
    sizes: dict[str, Any] = {
        "participants": common.listed(participants),
        "trials": common.listed(trials),
    }
    running: dict[str, Any] = {"slurm": slurm, "replace": replace, "cores": cores}
    tables = simulations.design_analysis(
        plan, out, effects=effects, pilot=pilot, sets=sets, **sizes, **running
    )
    common.conclude(tables, out)


def audit(
    model: Annotated[str, typer.Argument(help="The generating model, such as uvsd or 2htm.")],
    value: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=X[,Y]", help="A true value; two for criterion or guess."),
    ] = None,
    participants: Sizes = "20,40,80",
    trials: Annotated[int, typer.Option(help="Of signal, and of noise, in each condition.")] = 64,
    sets: Sets = 500,
    out: Out = None,
    replace: common.Replace = False,
    seed: common.Seed = 1,
) -> None:
    """Print how often H - F, d' and process dissociation mistake bias for accuracy, as CSV."""
    from hsdt.study.audit import audit as analyse

    assignments = common.assignments(value, "--value")
    values: dict[str, Any] = {name: common.listed(text) for name, text in assignments.items()}
    sizes: Any = common.listed(participants)
    with common.reserve(out, replace):
        tables = analyse(model, values, participants=sizes, trials=trials, sets=sets, seed=seed)
        _finish(tables, out)


def _finish(tables: Tables, out: Path | None) -> None:
    common.print_csv(next(iter(tables.values())))
    if out is not None:
        common.finish(tables, out)
    print(tables.summary, file=sys.stderr)
    raise typer.Exit(0 if tables.converged else common.NOT_CONVERGED)
