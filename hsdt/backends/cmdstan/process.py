"""Child processes that run concurrently and never outlive an interruption."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import psutil


def run_concurrently[Result](
    tasks: Sequence[Callable[[], Result]],
    directory: Path,
    cores: int,
    on_poll: Callable[[], object] = lambda: None,
) -> list[Result]:
    """Run tasks whose processes name `directory` in their command lines; stop all if one fails."""
    with ThreadPoolExecutor(max_workers=cores) as pool:
        futures: list[Future[Result]] = []
        try:
            futures.extend(pool.submit(task) for task in tasks)
            while True:
                done, pending = wait(futures, timeout=0.2, return_when=FIRST_EXCEPTION)
                on_poll()
                for future in done:
                    future.result()
                if not pending:
                    return [future.result() for future in futures]
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            # A task may be just about to start its process, so one sweep is not enough.
            while running := [future for future in futures if not future.done()]:
                _kill_children_using(directory)
                wait(running, timeout=0.05)
            raise


def _kill_children_using(directory: Path) -> None:
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(directory.name in argument for argument in child.cmdline()):
                for process in [child, *child.children(recursive=True)]:
                    with suppress(psutil.Error):
                        process.kill()
