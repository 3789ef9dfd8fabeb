"""Installing CmdStan and a compiler from conda-forge. The arguments are PREFIX and VERSION.

It runs as a process of its own, so that it can be interrupted, and beside a notebook's event loop.
"""

import asyncio
import shutil
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, version: str) -> None:
    downloads = prefix.with_name("downloads")
    shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left
    records = await rattler.solve(
        ["conda-forge"],
        [f"cmdstan=={version}"],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=prefix, cache_dir=downloads, show_progress=True)
    shutil.rmtree(downloads, ignore_errors=True)
    # GCC's specs hold the same run path as CmdStan's makefile, but unquoted.
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        specs.write_text(specs.read_text().replace(f"%{{!static:-rpath {prefix}/lib}}", ""))
    (prefix / "complete").touch()


if __name__ == "__main__":
    try:
        asyncio.run(install(Path(sys.argv[1]), sys.argv[2]))
    except Exception as error:
        print(" ".join(str(error).split()) or repr(error))
