import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import reference
import xarray
from helpers import DATA, EXAMPLES, card_of, printed_table, refusal, rows, run, same_replicas
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import cffmpi
from cffmpi.ensemble import file, veto
from cffmpi.models import source
from cffmpi.problem import draws
from cffmpi.studies.paper import PUBLISHED_CFFS


def test_the_paper_is_reproduced(paper):
    assert 0.72 <= (paper.chi2 < 36).mean() <= 0.95
    for point, published in PUBLISHED_CFFS.items():
        for name, (mean, std) in published.items():
            values = paper.cffs(*point)[name]
            assert abs(values.mean() - mean) < 0.5 * std
            assert 0.7 < values.std() / std < 1.7


def test_stored_chi2_pseudo_data_and_split_fit_together(paper):
    data = paper.fit.data
    predictions = paper.predict("paper2011")
    assert np.allclose((((predictions - data.values) / data.errors) ** 2).sum(axis=1), paper.chi2, rtol=2e-3)
    squares = ((predictions - paper.pseudo_data(paper.ids)) / data.errors) ** 2
    assert np.allclose((squares * ~paper.split(paper.ids)).sum(axis=1), paper.column("validation_loss"), rtol=5e-3)
    assert paper.info()["chi2_of_mean"] == pytest.approx(
        (((predictions.mean(0) - data.values) / data.errors) ** 2).sum(), rel=1e-3
    )


@given(st.integers(20, 3000), st.sampled_from(["normal", "exponential", "uniform"]))
def test_summarize_agrees_with_scipy(count, kind):
    samples = getattr(np.random.default_rng(count), kind)(size=(count, 2, 3))
    summary = cffmpi.summarize(samples)
    assert np.allclose(summary.variance, samples.var(axis=0, ddof=1))
    assert np.allclose(summary.skewness, stats.skew(samples))
    assert np.allclose(summary.excess_kurtosis, stats.kurtosis(samples))
    assert np.allclose(summary.normality_p, stats.normaltest(samples).pvalue, atol=0)
    assert np.allclose(summary["high68"], np.quantile(samples, stats.norm.cdf(1), axis=0), atol=1e-4)


def test_summarize_on_odd_input():
    assert cffmpi.summarize([0.1] * 7).std == 0
    assert np.isnan(cffmpi.summarize([1.0]).std)
    with pytest.raises(cffmpi.InputError, match="not finite"):
        cffmpi.summarize([1, np.nan, 2])


def test_draws_are_normal_and_independent_and_follow_their_id():
    values = draws.normal(1, draws.Stream.NOISE, np.arange(20_000), 5)
    assert stats.kstest(values.ravel(), "norm").pvalue > 0.01
    assert np.abs(np.corrcoef(np.hstack([values[1:], values[:-1]]).T) - np.eye(10)).max() < 0.03
    assert np.array_equal(draws.normal(1, draws.Stream.NOISE, np.array([7, 3]), 5), values[[7, 3]])


def test_veto_fires_with_few_replicas():
    assert veto.flags(np.array([20, 22, 19, 21, 90, np.nan]), 5).tolist() == [0, 0, 0, 0, veto.OUTLIER, veto.NOT_FINITE]


def test_file_layout(paper_file):
    with h5py.File(paper_file) as stored:
        assert stored.attrs["format_version"] == 2
        assert stored["replicas/weights"].shape == (1000, 67)
        assert np.array_equal(stored["replicas/id"], np.arange(1000))
        assert stored["replicas/kept"][:].all()
    with xarray.open_datatree(paper_file, engine="h5netcdf") as tree:
        assert tree["replicas"].weights.dims == ("replica", "weight")
        assert tree["summary/cffs"]["variance"].sel(cff="ImH").shape == (18,)


def test_format_version_1_still_opens():
    ensemble = cffmpi.load(DATA / "format-1.h5")
    expected = json.loads((DATA / "format-1.json").read_text())
    assert ensemble.info()["chi2_of_mean"] == pytest.approx(expected["chi2_of_mean"])
    assert ensemble.pseudo_data(3)[0] == pytest.approx(expected["pseudo_data"], rel=1e-5)
    assert ensemble.split(3)[0].tolist() == expected["split"]
    assert ensemble.fit.data.score(ensemble.predict(ensemble.fit.data.table)).chi2 == pytest.approx(
        ensemble.chi2, rel=2e-3
    )
    for name, values in ensemble.cffs(0.15, -0.3).items():
        assert values[:, 0] == pytest.approx(expected["cffs"][name], rel=1e-4)


@pytest.mark.parametrize(("kind", "precision"), [("cffs", 1e-6), ("gpds", 1e-3)])
def test_format_version_2_keeps_its_meaning(kind, precision):
    """The envelopes, the shadows and the sum rules are in the code, and not in the file."""
    ensemble = cffmpi.load(DATA / f"format-2-{kind}.h5")
    expected = json.loads((DATA / "format-2.json").read_text())[kind]
    found = ensemble.cffs([0.01, 0.3], -0.3, 3.0)
    found |= ensemble.gpds([0.1, 0.4], 0.2, -0.3, 4.0) if kind == "gpds" else {}
    assert list(found) == list(expected)
    for name, values in found.items():
        assert values[0] == pytest.approx(expected[name], abs=precision * np.abs(expected[name]).max())


def test_a_subset_follows_its_range(paper):
    for ids in (range(1, 1000, 2), range(30, 0, -7), range(990, 2000)):
        chosen = np.isin(paper.ids, ids)
        assert np.array_equal(paper.subset(ids).cffs(0.1, -0.2)["ImH"], paper.cffs(0.1, -0.2)["ImH"][chosen])
    for ids in (range(1000, 2000), [1, 2]):
        with pytest.raises(cffmpi.InputError, match="some of the ids 0 to 999"):
            paper.subset(ids)


def test_a_path_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    cffmpi.train("hermes", "~/fit.h5", replicas=3)
    assert len(cffmpi.load("~/fit.h5").ids) == 3


def test_other_files_are_refused_by_name(paper_file):
    Path("text.h5").write_text("hello")
    Path("cut.h5").write_bytes(paper_file.read_bytes()[:50_000])
    h5py.File("other.h5", "w").close()
    with h5py.File(shutil.copy(paper_file, "newer.h5"), "r+") as newer:
        newer.attrs["format_version"] = 7
    for name, message in {
        "text": "no cffmpi",
        "cut": "damaged",
        "other": "no cffmpi",
        "newer": "version 7",
        "absent": "No such",
    }.items():
        with pytest.raises(cffmpi.InputError, match=f"{name}.h5.*{message}"):
            cffmpi.load(f"{name}.h5")


def test_large_ensembles_are_read_in_blocks_to_the_same_result(paper, paper_file, monkeypatch):
    expected = paper.predict("hermes")
    monkeypatch.setattr(file, "_IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(file.storage, "BLOCK_BYTES", 40_000)
    monkeypatch.setattr(source, "_NUMBERS_AT_ONCE", 5000)
    lazy = cffmpi.load(shutil.copy(paper_file, "copy.h5"))
    assert np.allclose(lazy.predict("hermes"), expected, atol=1e-9)
    cffmpi.train("paper2011", "copy.h5", seed=2, overwrite=True)
    with pytest.raises(cffmpi.CffmpiError, match="replaced"):
        lazy.cffs(0.1, -0.1)


def test_commands_print_what_python_gives(paper, paper_file):
    info = json.loads(run("info", paper_file, "--json").stdout)
    assert [info[key] for key in ("replicas", "kept", "points")] == [1000, 1000, 36]
    assert "Excess kurtosis" in run("info", paper_file).stdout
    table = printed_table("cffs", paper_file, "--xB", "0.1,0.01", "--t=-0.1", "--cff", "ImH,crossover")
    assert list(table)[:8] == ["xB", "t", "Q2", "cff", "mean", "std", "low68", "high68"]
    assert table["mean"].tolist() == pytest.approx(
        np.outer(paper.cffs([0.1, 0.01], -0.1)["ImH"].mean(0), [1, 1 / np.pi]).ravel()
    )
    assert table.extrapolated.tolist() == [False, False, True, True]
    table = printed_table("predict", paper_file, EXAMPLES / "compass.csv")
    assert np.allclose(table["std"], paper.predict(EXAMPLES / "compass.csv").std(axis=0, ddof=1))
    assert table.extrapolated[table.xB < 0.035].all()
    assert not table.extrapolated.all()
    table = printed_table("predict", "columns", DATA / "twist_two.csv")
    assert np.allclose(table["mean"], table.expected, rtol=1e-5)


def test_bad_commands_get_one_message(paper_file):
    rows(observable="ALU", target="n", beam_energy=6, beam_charge=-1, xB=0.2, Q2=1.5, t=-0.2, phi=90).to_csv("n.csv")
    assert "predicts nothing for the neutron" in refusal("predict", paper_file, "n.csv")
    assert "t must be negative" in refusal("cffs", paper_file, "--xB", "0.1", "--t", "0.2")
    assert "--xB takes numbers" in refusal("cffs", paper_file, "--xB", "a", "--t=-1")
    assert "Cannot write" in refusal("train", "hermes", "-o", "nowhere/fit.h5")
    assert "Did you mean 'seed'" in refusal("train", "hermes", "--set", "training.sead=1")
    assert "already exists" in refusal("predict", "kms11", "hermes", "-o", "n.csv")
    assert sorted(path.name for path in Path().iterdir()) == ["n.csv"]


def test_a_result_is_never_overwritten_unasked(paper):
    first = cffmpi.train("paper2011", "fit.h5")
    before = Path("fit.h5").read_bytes()
    assert np.array_equal(first.column("weights"), paper.column("weights")[:50])
    for changes, message in (
        ({}, "with 50 replicas"),
        ({"replicas": 10}, "with 50"),
        ({"seed": 2, "replicas": 99}, "training.seed was 1 and is now 2"),
    ):
        with pytest.raises(cffmpi.InputError, match=message):
            cffmpi.train("paper2011", "fit.h5", **changes)
    assert Path("fit.h5").read_bytes() == before
    assert same_replicas(cffmpi.train("paper2011", "fit.h5", replicas=1000), paper)
    assert len(cffmpi.train("paper2011", "fit.h5", replicas=1, overwrite=True).ids) == 1
    assert [path.name for path in Path().iterdir()] == ["fit.h5"]


def constant_card(values, name="table.csv", **entry):
    table = rows(observable="ImH", xB=0.1, t=-0.2, value=values, stat=0.01, tilt=np.linspace(-0.3, 0.3, len(values)))
    return card_of(table, name, entry=entry, model={"cffs": ["ImH"], "hidden": [2], "amplitude": 100})


def test_a_large_normalisation_error_brings_no_bias():
    # D'Agostini's example: errors scaled by the data would put this fit far below both values.
    values = cffmpi.train(
        constant_card([8.0, 8.5], normalization=0.2), replicas=2000, settings={"training.veto": 0}
    ).cffs(0.1, -0.2)["ImH"]
    assert values.mean() == pytest.approx(8.25, abs=0.11)
    assert values.std() == pytest.approx(0.2 * 8.25, rel=0.06)

    # Two tables that disagree: scaling by the data gives 9.2, and a fitted factor 10.4 or more.
    card = constant_card([8.0, 8.0], "a.csv", normalization=0.2) | {"allow_overlap": True}
    card["data"] += constant_card([12.0, 12.0], "b.csv", normalization=0.2)["data"]
    values = cffmpi.train(card, replicas=2000, settings={"training.veto": 0}).cffs(0.1, -0.2)["ImH"]
    assert values.mean() == pytest.approx(10, abs=0.12)


def test_replicas_have_the_covariance_asked_for():
    np.savetxt("matrix.csv", 0.04 * 0.6 ** np.abs(np.subtract.outer(range(3), range(3))), delimiter=",")
    card = constant_card([1.0, 2.0, 3.0], "a.csv", normalization={"beam": 0.2}, covariance="matrix.csv")
    card["data"] += constant_card(
        [2.5, 1.5], "b.csv", normalization={"beam": 0.1, "target": 0.05}, systematics=["tilt"]
    )["data"]
    cffmpi.train(card, "fit.h5", replicas=2)
    ensemble = cffmpi.load("fit.h5")
    data = ensemble.fit.data
    expected = reference.covariance(data, data.values)
    found = np.cov(ensemble.pseudo_data(np.arange(100_000)).T)
    assert np.abs((found - expected) / np.sqrt(np.outer(np.diag(expected), np.diag(expected)))).max() < 0.015
    mean = ensemble.at_data.observables.mean
    miss = mean - data.values
    assert ensemble.info()["chi2_of_mean"] == pytest.approx(
        miss @ np.linalg.solve(reference.covariance(data, mean), miss)
    )


def test_a_fit_on_which_no_row_depends_is_refused():
    table = rows(observable="XLU", beam_energy=6, beam_charge=-1, xB=0.3, Q2=2, t=-0.3, phi=90, value=0.01, stat=0.002)
    with pytest.raises(cffmpi.InputError, match="No row of the data depends on ReH"):
        cffmpi.train(card_of(table, model={"cffs": ["ReH"]}))


def test_a_constrained_fit_of_format_1_keeps_its_cffs_and_its_prior():
    """The figures are those of the release that wrote the file, whose flips were not suppressed."""
    ensemble = cffmpi.load(DATA / "format-1-dispersive.h5")
    expected = json.loads((DATA / "format-1-dispersive.json").read_text())
    cffmpi.save(ensemble, "again.h5")
    for each in (ensemble, cffmpi.load("again.h5")):
        found = each.cffs(0.2, -0.3, 3.0, "n")
        assert list(found) == list(expected["cffs"])
        assert pytest.approx(np.array(list(expected["cffs"].values())), rel=1e-10) == np.hstack(list(found.values())).T
        assert each.fit.anchors(each.ids[:1])[0] == pytest.approx(expected["anchors"], rel=1e-6)
        assert each.fit.card.training.optimizer == "rprop"
