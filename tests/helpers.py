import io
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parent.parent
DATA, EXAMPLES = ROOT / "tests/data", ROOT / "examples"
TOOLS = Path(sys.executable).parent
CFFMPI = str(TOOLS / "cffmpi")
EIGHT = ["ReH", "ImH", "ReE", "ImE", "ReHt", "ImHt", "ReEt", "ImEt"]


def mpiexec(ranks):
    return [str(TOOLS / "mpiexec"), "-n", str(ranks)]


def run(*arguments, launcher=(), status=0, **options):
    done = subprocess.run(
        [*launcher, CFFMPI, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def refusal(*arguments, **options):
    """The one message of a command that is given bad input."""
    (message,) = run(*arguments, status=2, **options).stderr.splitlines()
    return message


def printed_table(*arguments):
    return pd.read_csv(io.StringIO(run(*arguments).stdout), comment="#")


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def rows(**columns):
    arrays = np.broadcast_arrays(*map(np.atleast_1d, columns.values()))
    return pd.DataFrame(dict(zip(columns, arrays, strict=True)))


def card_of(table, name="table.csv", **sections):
    """A card for a DataFrame, which is saved in the current folder."""
    table.to_csv(name, index=False)
    return {"data": [{"table": name} | sections.pop("entry", {})]} | sections


def import_gepard():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it leaves its data files open
        gepard = pytest.importorskip("gepard")
        pytest.importorskip("gepard.fits")
    return gepard


def same_replicas(a, b):
    return all(np.array_equal(a.column(name), b.column(name)) for name in ("id", "weights", "chi2", "best_epoch"))
