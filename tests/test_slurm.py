import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from helpers import ROOT, TOOLS, refusal, run, same_replicas, wait_until

import cffmpi
from cffmpi.training.checkpoint import progress

AWKWARD = 'it\'s a "fit" $(touch hacked) %j.h5'


def slurm(*command):
    path = {"PATH": f"{TOOLS}:{os.environ['PATH']}"}
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=True, env=os.environ | path
    ).stdout


def has_test_cluster():
    """Never somebody's real one."""
    return (
        shutil.which("sbatch")
        and "SLURM_CONF" in os.environ
        and re.search(r"ClusterName\s+= local\n", slurm("scontrol", "show", "config"))
    )


needs_slurm = pytest.mark.skipif(
    not has_test_cluster(), reason="no SLURM test cluster: run `.ci/with-slurm make test` as root"
)


def state(job):
    return set(re.findall(r"JobState=(\w+)", slurm("scontrol", "show", "job", job)))


def finish(*jobs):
    for job in jobs:
        wait_until(lambda job=job: state(job) <= {"COMPLETED", "FAILED", "CANCELLED"})
        assert state(job) == {"COMPLETED"}, [log.read_text() for log in Path().glob("*.log")]


def test_dry_run_keeps_paths_as_text_and_checks_first():
    script = run(
        "submit", "hermes", "-o", AWKWARD, "--nodes", "3", "--time", "2-12", "--account", "a1", "--dry-run"
    ).stdout
    assert {"#SBATCH --nodes=3", "#SBATCH --time=2-12", "#SBATCH --account=a1"} <= set(script.splitlines())
    echoing = "srun() { printf '%s\\n' \"$@\"; }\n" + script
    assert (
        str(Path(AWKWARD).absolute())
        in subprocess.run(["bash", "-c", echoing], capture_output=True, text=True).stdout.splitlines()
    )
    assert not list(Path().iterdir())
    assert "unknown key" in refusal("submit", "hermes", "--set", "model.width=3", "--dry-run")
    assert "--partition" in refusal("submit", "hermes", "--partition", "a\nrm x", "--dry-run")
    assert "nor a model" in refusal("submit", "hermes", "--study", "closure --truth nothing", "--dry-run")


@needs_slurm
def test_one_job_on_two_nodes_with_its_report(paper):
    jobs = run(
        "submit", "paper2011", "--replicas", "1000", "-o", AWKWARD, "--nodes", "2", "--tasks", "4", "--report"
    ).stdout.split()
    finish(*jobs)
    assert "NodeList=n[1-2]" in slurm("scontrol", "show", "job", jobs[0])
    assert same_replicas(cffmpi.load(AWKWARD), paper)
    assert Path(AWKWARD).with_suffix(".html").exists()
    assert not Path("hacked").exists()


@needs_slurm
def test_the_scripts_work_as_they_stand(paper):
    scripts = ROOT / "slurm"
    array = slurm(
        "sbatch", "--parsable", "--array=1-3", scripts / "array.sbatch", 3, "fit.h5", "paper2011", "--replicas", 1000
    ).strip()
    merge = slurm(
        "sbatch", "--parsable", f"--dependency=afterok:{array}", scripts / "merge.sbatch", 3, "fit.h5"
    ).strip()
    job = slurm(
        "sbatch", "--parsable", "--ntasks-per-node=1", scripts / "job.sbatch", "train", "paper2011", "--replicas", 1000
    ).strip()
    finish(array, merge, job)
    assert same_replicas(cffmpi.load("fit.h5"), paper)
    assert same_replicas(cffmpi.load("paper2011.h5"), paper)


@needs_slurm
@pytest.mark.parametrize(("size", "output"), [(("--nodes", "2"), "fit.h5"), (("--array", "2"), "fit.h5.part2")])
def test_a_job_requeues_itself_and_loses_nothing(size, output):
    replicas = ("--replicas", "16000", "--set", "training.max_epochs=8000", "--set", "training.patience=0")
    jobs = run("submit", "paper2011", *replicas, "-o", "fit.h5", *size).stdout.split()
    task = jobs[0] + "_2" * ("--array" in size)
    wait_until(lambda: (progress(Path(output)) or {}).get("done"))
    slurm("scancel", "--batch", "--signal=USR1", task)  # what --signal=B:USR1 sends before the time limit
    wait_until(lambda: state(task) == {"PENDING"})
    time.sleep(4)  # SLURM would hold it for two minutes; the old step must at least be gone
    slurm("scontrol", "update", f"JobId={task}", "StartTime=now")
    finish(*jobs)
    log = Path(f"cffmpi-{task}.log").read_text()
    assert re.search(r"SIGUSR1\. (\d+) of .*Carrying on from \1 of", log, re.DOTALL)
    assert "a second" in log
    calm = cffmpi.train("paper2011", replicas=16000, settings={"training.max_epochs": 8000, "training.patience": 0})
    assert same_replicas(cffmpi.load("fit.h5"), calm)


@needs_slurm
def test_a_closure_test_is_submitted_like_a_fit():
    finish(*run("submit", "hermes", "--study", "closure --truth kms11 --experiments 6", "--nodes", "2").stdout.split())
    assert '"experiments": 6' in Path("hermes-closure.json").read_text()


@needs_slurm
def test_srun_with_the_right_and_the_wrong_plugin(paper):
    for plugin in ("none", "pmix"):
        assert (
            "srun --mpi=pmi2"
            in run("train", "hermes", launcher=["srun", f"--mpi={plugin}", "-n", "2"], status=2).stderr
        )
    open_mpi = os.environ | {"MPI4PY_LIBMPI": "libmpi.so.40", "OMPI_MCA_btl": "self,vader"}
    run("train", "paper2011", "--replicas", "1000", launcher=["srun", "--mpi=pmix", "-N", "1", "-n", "2"], env=open_mpi)
    assert same_replicas(cffmpi.load("paper2011.h5"), paper)
