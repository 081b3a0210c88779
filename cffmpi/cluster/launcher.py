"""Find out how this process was started, and join its MPI world if it has one."""

import logging
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from cffmpi import limits
from cffmpi.errors import InputError

log = logging.getLogger(__name__)

# SLURM_NTASKS is no sign: a plain `python` in a batch script has it too.
_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
_RANKS = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID")
_INTERFACES = ("PMI_", "PMIX_RANK", "SLURM_STEP_NUM_TASKS")
_CURES = {
    "MPICH": "Start it with MPICH's `mpiexec` or with `srun --mpi=pmi2`",
    "Open MPI": "Start it with Open MPI's `mpirun` or with `srun --mpi=pmix`",
}


def _numbers(names: tuple[str, ...]) -> list[int]:
    return [int(os.environ[name]) for name in names if os.environ.get(name, "").isdecimal()]


def launched_tasks() -> int:
    return max(_numbers(_SIZES), default=1)


def is_first_task() -> bool:
    """Whether this is the one process that speaks, even where MPI did not start."""
    return launched_tasks() == 1 or next(iter(_numbers(_RANKS)), 0) == 0


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count(asked: int | None) -> int:
    """All the cores that a lone process may use; but a rank takes only those that SLURM gave it."""
    if asked is not None and not 1 <= asked <= limits.THREADS:
        raise InputError(f"The number of threads must be from 1 to {limits.THREADS}, not {asked}.")
    cores, granted = usable_cores(), _numbers(("SLURM_CPUS_PER_TASK",))
    return asked or min(cores, granted[0] if granted else 1 if _numbers(_SIZES) else cores)


def uses_mpich_wheel() -> bool:
    from importlib.metadata import distributions

    return any(distributions(name="mpich")) and "MPI4PY_LIBMPI" not in os.environ


def _mismatch(library: str) -> InputError:
    cure = _CURES.get(library, f"Start it with the launcher that came with {library}")
    return InputError(
        f"{launched_tasks()} tasks were started by a launcher that does not match the MPI library, {library}. "
        f"{cure}, or choose the launcher's own library with MPI4PY_LIBMPI. "
        "The `mpich` wheel, where it is installed, hides the machine's MPI."
    )


def _unlink_shared_memory() -> None:
    """MPICH names its segments after the job, and removes them only at a clean end.

    One that a killed job left behind can keep it from starting again when it is requeued. Every rank has
    mapped them by now, and needs their names no more.
    """
    with suppress(OSError):  # not Linux
        for name in set(re.findall(r"/dev/shm/mpich_shm_\w+$", Path("/proc/self/maps").read_text(), re.MULTILINE)):
            Path(name).unlink(missing_ok=True)


@cache
def world() -> Any:
    """MPI's world communicator, or None for a lone process, which needs no MPI library."""
    if launched_tasks() == 1:
        return None
    try:
        import mpi4py

        mpi4py.rc(initialize=False, finalize=True)
        from mpi4py import MPI
    except (ImportError, RuntimeError):
        raise InputError(
            "Several ranks need an MPI library, and none was found. Load the cluster's MPI module, "
            "or install one with: pip install mpich"
        ) from None
    library = MPI.get_vendor()[0]
    if not MPI.Is_initialized():
        # These pairs would abort inside MPI, with no word of the cure.
        pmi, pmix, srun = (any(key.startswith(prefix) for key in os.environ) for prefix in _INTERFACES)
        speaks_pmix = library != "MPICH" or "pmix" in MPI.Get_library_version().lower()
        speaks_pmi = library != "Open MPI" or srun
        if not (pmi and speaks_pmi) and not (pmix and speaks_pmix):
            raise _mismatch(library)
        if library == "Open MPI" and not pmix and is_first_task():
            log.warning("Few builds of Open MPI speak PMI-2. If this one fails now, use `srun --mpi=pmix`.")
        if srun and library == "MPICH" and uses_mpich_wheel():
            # With UCX, the wheel's default, a rank's address is so long that SLURM's PMI-2 now and then hangs on it.
            os.environ.setdefault("MPIR_CVAR_CH4_NETMOD", "ofi")
        MPI.Init_thread(MPI.THREAD_FUNNELED)
    if MPI.COMM_WORLD.size == 1:
        raise _mismatch(library)
    own = MPI.COMM_WORLD.Dup()  # so that no message of the caller's is taken for ours
    own.Barrier()
    _unlink_shared_memory()
    return own
