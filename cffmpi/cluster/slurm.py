"""Fill in the scripts of slurm/, and hand them to sbatch."""

import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cffmpi.bundled import bundled
from cffmpi.cluster.launcher import uses_mpich_wheel
from cffmpi.errors import CffmpiError, InputError

_WARNING_SECONDS = 90


def _seconds(time: str) -> int:
    """SLURM reads a lone number as minutes, and the first number after days as hours."""
    found = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", time)
    if not found:
        raise InputError(f"'{time}' is no time limit. Write minutes, H:MM:SS or D-HH:MM:SS.")
    fields = [int(field) for field in found[2].split(":")]
    units = (3600, 60, 1) if found[1] or len(fields) == 3 else (60, 1)
    return int(found[1] or 0) * 86400 + sum(field * unit for field, unit in zip(fields, units, strict=False))


@dataclass(frozen=True)
class Site:
    """What all the jobs of one submission share."""

    time: str = "1:00:00"
    partition: str | None = None
    account: str | None = None
    setup: Sequence[str] = ()  # lines of shell, such as `module load`
    mpi: str | None = None

    def _preamble(self) -> list[str]:
        plugin = self.mpi or ("pmi2" if uses_mpich_wheel() else None)
        return [*self.setup, *([f"export SLURM_MPI_TYPE={shlex.quote(plugin)}"] if plugin else [])]

    def script(self, name: str, arguments: Sequence[str], options: Mapping[str, object]) -> str:
        """`options` replace or add #SBATCH lines; one that is None is taken out."""
        text = (bundled("slurm") / f"{name}.sbatch").read_text("utf-8")
        chosen = {"time": self.time, "partition": self.partition, "account": self.account, **options}
        seconds = _seconds(self.time)
        if "--signal" in text and seconds:
            chosen["signal"] = f"B:USR1@{min(_WARNING_SECONDS, seconds // 4)}"
        head, _, body = text.partition("cffmpi=(cffmpi)\n")
        lines = [line for line in head.split("\n") if line.partition("=")[0].removeprefix("#SBATCH --") not in chosen]
        for key, value in chosen.items():
            if value is not None:
                if not re.fullmatch(r"[\w.,:@+-]+", str(value)):
                    raise InputError(f"{value!r} is no value for SLURM's --{key}.")
                lines.insert(lines.index(""), f"#SBATCH --{key}={value}")
        command = [f"cffmpi=({shlex.quote(sys.executable)} -m cffmpi)", f"set -- {shlex.join(arguments)}"]
        return "\n".join([*lines[:-1], *self._preamble(), *command, body])


def submit(scripts: Sequence[str]) -> list[str]:
    """Each job waits for the one before it to succeed. Returns their ids."""
    if not shutil.which("sbatch"):
        raise InputError("There is no `sbatch` here. Submit from the cluster's login node, or pass --dry-run.")
    ids: list[str] = []
    for script in scripts:
        command = ["sbatch", "--parsable", *(f"--dependency=afterok:{id_}" for id_ in ids[-1:])]
        done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
        if done.returncode:
            queued = f" Job {', '.join(ids)} is queued already." if ids else ""
            raise CffmpiError(f"sbatch refused the job: {' '.join(done.stderr.split())}{queued}")
        ids.append(done.stdout.strip().partition(";")[0])
    return ids
