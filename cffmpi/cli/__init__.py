"""Parse arguments, call the library, print. Each command imports what it needs, so that help is instant."""

import atexit
import gc
import logging
import os
import sys
from typing import Annotated

import typer

from cffmpi.cli import fitting, inputs, results, studies, submit
from cffmpi.cluster.launcher import is_first_task
from cffmpi.errors import CffmpiError
from cffmpi.tables import printable
from cffmpi.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(fitting.train, results.info, results.cffs, results.predict, results.report, inputs.card, inputs.data),
    *(submit.submit, fitting.merge, fitting.fit_model, fitting.local, studies.closure, studies.scan),
    *(studies.impact, studies.compare, studies.reproduce),
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Compton form factors from DVCS data, by Monte Carlo ensembles of neural networks."""
    if version:
        print(f"cffmpi {__version__}")
        raise typer.Exit


def main() -> None:
    # Our matrices are small, and a pool of BLAS threads in each of many ranks would only crowd the node.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make nearly all our objects, and none of them is garbage. Sweeping them costs a tenth of a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # as in files, whatever the locale
    log = logging.getLogger("cffmpi")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO if is_first_task() else logging.ERROR)
    try:
        app(prog_name="cffmpi")
    except (CffmpiError, OSError, MemoryError) as failure:
        log.warning("cffmpi: %s", printable(str(failure)) or "Out of memory.")
        # A launcher ends all tasks once one fails, so only the one that speaks may fail.
        sys.exit(getattr(failure, "exit_status", 1) if is_first_task() else 0)
