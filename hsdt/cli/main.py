"""The `hsdt` command. Heavy imports wait inside the commands, so that help is instant."""

import io
import sys
import warnings

import typer

from hsdt.cli import doctor, iat, models, plans, workflow
from hsdt.errors import ConvergenceWarning, HsdtError, InputError
from hsdt.option_syntax import use_flags
from hsdt.processes import install_signal_handlers
from hsdt.version import __version__

app = typer.Typer(
    help="Hierarchical Bayesian models of decisions. Exit status: 0 done, 2 bad input, "
    "3 written but not converged, 1 anything else.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    iat.demo,
    iat.iat,
    iat.dscore,
    iat.power,
    models.fit,
    models.predict,
    models.measures,
    models.nested,
    models.recover,
    workflow.check,
    workflow.compare,
    workflow.sensitivity,
    workflow.calibrate,
    workflow.design,
    workflow.audit,
    plans.plan,
    plans.freeze,
    plans.run,
    plans.status,
    doctor.doctor,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def options(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    if version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    install_signal_handlers()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")  # as in the CSV files, anywhere
    if isinstance(sys.stderr, io.TextIOWrapper):  # a Windows code page has no minus sign
        sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")
    warnings.simplefilter("ignore", ConvergenceWarning)  # the summary and exit status say it
    try:
        with use_flags():
            app(prog_name="hsdt")
    except (HsdtError, OSError, MemoryError) as error:
        print(f"hsdt: {str(error) or 'Out of memory.'}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
