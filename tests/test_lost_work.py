"""Finished work is discarded only under --overwrite."""

import json
import os
import random
import shutil
import signal
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import DATA, run, same_replicas
from killing import QUICK, finished, killed_at, leave_pieces, pieces

import cffmpi
from cffmpi.training.checkpoint import progress

# More sequences: CFFMPI_SEQUENCES=50 pytest -k sequences
SEQUENCES = int(os.environ.get("CFFMPI_SEQUENCES", 3))
MOST, NEVER = 240, 0


def train(output, replicas, **options):
    return cffmpi.train("paper2011", output, replicas, settings=QUICK, threads=1, **options)


@pytest.fixture(scope="module")
def calm():
    return train(None, MOST)


def random_call(chance, outputs):
    """The output, function, arguments and options of a call. One in five ignores what the output holds."""
    output, present = chance.choice(outputs), [name for name in outputs if Path(name).exists()]
    held = finished(output) if chance.random() < 0.8 else {}
    if present and not held and chance.random() < 0.3:
        parts = chance.sample(present, chance.randint(1, len(present)))
        return output, "merge", (parts, output), {"allow_missing": True}
    least = min(max(held, default=0) + 3, MOST)
    replicas, part = chance.randint(least, min(least + 100, MOST)), chance.choice([None, "1/2", "2/2", "2/3"])
    options = {"part": None if held else part, "settings": QUICK, "threads": chance.randint(1, 2)}
    return output, "train", ("paper2011", output, replicas), options | {"skip_done": chance.random() < 0.3}


@pytest.mark.parametrize("seed", range(SEQUENCES))
def test_random_sequences_lose_and_change_no_replica(calm, seed):
    chance, outputs, statuses = random.Random(seed), ["a.h5", "b.h5", "c.h5", "d.h5"], Counter()
    right = dict(enumerate(weights.tobytes() for weights in calm.column("weights")))
    for _ in range(20):
        output, name, arguments, options = random_call(chance, outputs)
        before = {each: finished(each, *pieces(each)) for each in outputs}
        status = killed_at(chance.randint(1, 10) if chance.random() < 0.7 else NEVER, name, *arguments, **options)
        statuses[status] += 1
        for each in outputs:
            assert before[each].items() <= finished(each, *pieces(each)).items() <= right.items()
        if not status and name == "merge":
            assert finished(output) == finished(*arguments[0])
        elif not status:
            k, n = map(int, (options["part"] or "1/1").split("/"))
            assert list(finished(output)) == list(range(arguments[2] * (k - 1) // n, arguments[2] * k // n))
    print(statuses)
    assert set(statuses) <= {0, 2, -signal.SIGKILL}
    assert statuses[0]
    assert statuses[-signal.SIGKILL]
    for output in outputs:
        assert same_replicas(train(output, MOST, skip_done=True), calm)
    assert sorted(path.name for path in Path().iterdir()) == outputs


@pytest.mark.parametrize("smaller", [{"replicas": 10}, {"replicas": MOST, "part": "8/8"}])
def test_a_smaller_request_keeps_the_rest_for_later(calm, smaller, caplog):
    leave_pieces(3, "train", "paper2011", "fit.h5", MOST, settings=QUICK)
    saved = finished(*pieces("fit.h5"))
    assert progress(Path("fit.h5"))["done"] == len(saved) > 10
    caplog.set_level("INFO", "cffmpi")
    ids = set(train("fit.h5", **smaller).ids.tolist())
    assert f"{len(saved.keys() - ids)} more finished replicas stay in fit.h5.checkpoint" in caplog.text
    assert progress(Path("fit.h5")) is None
    assert same_replicas(train("fit.h5", MOST), calm)
    assert f"Carrying on from {len(saved.keys() | ids)} of {MOST}" in caplog.text
    assert [path.name for path in Path().iterdir()] == ["fit.h5"]


def test_fewer_experiments_keep_the_rest_for_later(caplog):
    options = {"replicas": 20, "settings": QUICK}
    leave_pieces(4, "closure", "paper2011", "kms11", 12, output="closure.json", **options)
    saved = finished(*pieces("closure.json"), unit="experiments", name="mean")
    assert cffmpi.closure("paper2011", "kms11", 2, output="closure.json", **options)["experiments"] == 2
    assert finished(*pieces("closure.json"), unit="experiments", name="mean") == saved
    caplog.set_level("INFO", "cffmpi")
    cffmpi.closure("paper2011", "kms11", 12, output="closure.json", overwrite=True, **options)
    assert f"Carrying on from {len(saved)} of 12" in caplog.text
    cffmpi.closure("paper2011", "kms11", 12, output="calm.json", **options)
    assert Path("closure.json").read_text() == Path("calm.json").read_text()
    assert sorted(path.name for path in Path().iterdir()) == ["calm.json", "closure.json"]


def test_work_of_another_fit_goes_only_under_overwrite():
    leave_pieces(2, "train", "paper2011", "fit.h5", MOST, settings=QUICK)
    saved = finished(*pieces("fit.h5"))
    train("other.h5", 5, seed=2)
    with pytest.raises(cffmpi.InputError, match="seed was 1 and is now 2"):
        train("fit.h5", 5, seed=2)
    with pytest.raises(cffmpi.InputError, match="seed was 1 and is now 2"):
        cffmpi.merge(["other.h5"], "fit.h5")
    with pytest.raises(cffmpi.InputError, match="No such file"):
        cffmpi.merge(["absent.h5"], "fit.h5", overwrite=True)
    assert finished(*pieces("fit.h5")) == saved
    train("fit.h5", 5, seed=2, overwrite=True)
    assert finished("fit.h5") == finished("other.h5")
    assert not Path("fit.h5.checkpoint").exists()


def test_a_checkpoint_of_the_first_release_is_kept():
    Path("fit.h5.checkpoint").mkdir()
    with h5py.File("fit.h5.checkpoint/piece-0.h5", "w") as piece:
        piece["replicas/id"] = np.arange(3)
    with pytest.raises(cffmpi.InputError, match="earlier release"):
        train("fit.h5", 5)
    assert len(pieces("fit.h5")) == 1


def arrays_of(path):
    found = {}

    def note(name, item):
        if isinstance(item, h5py.Dataset):
            found[name] = item.asstr()[:].astype(str) if item.dtype.kind in "OS" else item[:]

    with h5py.File(path) as file:
        file.visititems(note)
    return found


def format_1_part(name, rows):
    """The released file, cut down to some of its replicas as `--part` would have written it."""
    with h5py.File(shutil.copy(DATA / "format-1.h5", name), "r+") as file:
        for group in (file["replicas"], file["curves"]):
            kept = np.isin(group["id"][:], rows)
            for key in [key for key, dataset in group.items() if not dataset.is_scale]:
                values = group[key][:][kept]
                del group[key]
                group[key] = values


def test_format_1_opens_whole_and_its_parts_merge():
    old, stored = cffmpi.load(DATA / "format-1.h5"), arrays_of(DATA / "format-1.h5")
    cffmpi.save(old, "saved.h5")
    format_1_part("even.h5", old.ids[::2])
    format_1_part("odd.h5", old.ids[1::2])
    assert cffmpi.merge(["odd.h5", "even.h5"], "merged.h5").identity == old.identity
    for again in map(arrays_of, ("saved.h5", "merged.h5")):
        for name, values in stored.items():
            if name.startswith("summary") and values.dtype.kind == "f":  # computed anew
                np.testing.assert_allclose(again[name], values, rtol=1e-4, atol=1e-6, err_msg=name)
            else:
                np.testing.assert_array_equal(again[name], values, err_msg=name)
    assert json.loads(run("info", "merged.h5", "--json").stdout)["replicas"] == len(old.ids)


def test_a_file_that_was_trained_in_another_way_is_not_extended_or_mixed():
    old = cffmpi.load(shutil.copy(DATA / "format-1.h5", "old.h5"))
    cffmpi.save(old.subset(range(2)), "subset.h5")
    assert same_replicas(cffmpi.merge(["subset.h5", "old.h5"], "merged.h5"), old)
    train("new.h5", 3)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for name in ("old.h5", "subset.h5"):
        with pytest.raises(cffmpi.InputError, match=f"{name} .* release of cffmpi that trained in another way"):
            train(name, MOST)
        with pytest.raises(cffmpi.InputError, match="releases of cffmpi that train in different ways"):
            cffmpi.merge([name, "new.h5"], "mixed.h5")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
