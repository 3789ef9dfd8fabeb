"""`hsdt doctor`."""

from typing import Annotated

import typer


def doctor(
    prepare: Annotated[
        bool,
        typer.Option(
            "--prepare", help="Install CmdStan and compile every model, for --backend cmdstan."
        ),
    ] = False,
) -> None:
    """Say what is installed, what is missing, and how to mend it."""
    from hsdt.backends import health

    if prepare:
        health.build_all_programs()
    print("\n".join(health.describe_installation()))
