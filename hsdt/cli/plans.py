"""`hsdt plan`, `freeze`, `run` and `status`."""

import sys
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer

from hsdt.cli import common
from hsdt.errors import InputError

PlanFile = Annotated[Path, typer.Argument(metavar="PLAN", help="A TOML file.")]


def plan(
    path: PlanFile = Path("plan.toml"),
    model: Annotated[str, typer.Option(help="iat, or any model of `hsdt fit`.")] = "iat",
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite an existing file.")] = False,
) -> None:
    """Write a commented plan to start from."""
    from hsdt.plans.starter import write_plan

    print(f"Wrote {write_plan(path, model, replace=replace)}", file=sys.stderr)


def freeze(
    path: PlanFile,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite an earlier frozen copy and its text.")
    ] = False,
) -> None:
    """Write a plan out in full, with a fingerprint and text for a registry."""
    from hsdt.plans.registration import freeze_plan, frozen_path

    print(freeze_plan(path, replace=replace).fingerprint)
    print(f"Wrote {frozen_path(path)} and {frozen_path(path).with_suffix('.md')}", file=sys.stderr)


def run(
    path: PlanFile,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The study's directory.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the data and estimate the cost.")
    ] = False,
    rehearse: Annotated[
        str | None, typer.Option(metavar="simulated|shuffled", help="Run on such data.")
    ] = None,
    frozen: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The frozen plan, if it is elsewhere.")
    ] = None,
    replace: common.Replace = False,
    cores: Annotated[
        int | None, typer.Option(min=1, help="In all; on SLURM, for each topic.")
    ] = None,
    slurm: Annotated[bool, typer.Option("--slurm", help="Run as a SLURM job array.")] = False,
    wait: Annotated[bool, typer.Option(help="Wait for SLURM's jobs.")] = True,
    partition: Annotated[str | None, typer.Option(help="For SLURM.")] = None,
    account: Annotated[str | None, typer.Option(help="For SLURM.")] = None,
    minutes: Annotated[int | None, typer.Option(help="For SLURM, for each topic.")] = None,
    memory_gb: Annotated[float | None, typer.Option(help="For SLURM, for each topic.")] = None,
) -> None:
    """Run a plan over its topics. Running again does only what is left."""
    from hsdt.plans.run import run_plan

    if dry_run:
        return _dry_run(path, rehearse, frozen, cores)
    if out is None:
        raise InputError("Give the study's folder with --out, or pass --dry-run.")
    given = {"partition": partition, "account": account, "minutes": minutes, "memory_gb": memory_gb}
    given = {name: value for name, value in given.items() if value is not None}
    if (given or not wait) and not slurm:
        raise InputError(
            "--partition, --account, --minutes, --memory-gb and --no-wait need --slurm."
        )
    cluster = given | ({"cores": cores} if cores else {}) if slurm else False
    tables = run_plan(
        path,
        out,
        slurm=cluster,
        wait=wait,
        rehearse=rehearse,
        frozen=frozen,
        replace=replace,
        cores=cores,
    )
    print(f"{tables.summary}\nReport: {out / 'report.html'}", file=sys.stderr)
    failed = tables["topics"]["state"].isin(["failed", "not converged"]).any()
    raise typer.Exit(0 if tables.converged or not (wait or failed) else common.NOT_CONVERGED)


def status(
    out: Annotated[Path, typer.Argument(metavar="DIR", help="A study's folder.")],
    topic: Annotated[str | None, typer.Option(help="Print this topic's log.")] = None,
) -> None:
    """Show each topic's state and log."""
    from hsdt.plans.status import study_status, topic_log

    if topic is not None:
        print(topic_log(out, topic), end="")
        return
    table = study_status(out)
    width = table["topic"].str.len().max()
    for row in table.to_dict("records"):
        print(
            f"{row['topic']:<{width}}  {row['state']:<13}  {row['log']}  {row['reason']}".rstrip()
        )


def _dry_run(path: Path, rehearse: str | None, frozen: Path | None, cores: int | None) -> None:
    from hsdt.plans.run import check_plan
    from hsdt.processes import available_cores

    table = check_plan(path, rehearse=rehearse, frozen=frozen)
    usable, cores = table[table["fault"] == ""], cores or available_cores()
    for row in usable.to_dict("records"):
        print(f"{row['topic']}:\n{indent(row['account'], '  ')}", file=sys.stderr)
    if len(usable):
        print(
            usable.drop(columns=["contrasts", "fault", "account"]).to_string(
                index=False, float_format="{:.1f}".format
            )
        )
        print(f"Contrasts: {usable['contrasts'].iloc[0] or 'none'}")
        print(
            f"Roughly {usable['core_minutes'].sum() / cores:.0f} minutes on {cores} cores, "
            f"{usable['memory_gb'].max():.1f} GB of memory a topic and "
            f"{usable['disk_mb'].sum():.0f} MB of disk."
        )
    faulty = table[table["fault"] != ""]
    if len(faulty):
        faults = "".join(f"\n  {row['topic']}: {row['fault']}" for row in faulty.to_dict("records"))
        raise InputError(f"{len(faulty)} of {len(table)} topics cannot be fitted:{faults}")
