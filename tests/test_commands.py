"""Arguments that a command must use or refuse, and never ignore."""

import tomllib
from pathlib import Path

import pytest
from helpers import EXAMPLES, card_of, refusal, rows, run

import cffmpi
from cffmpi import InputError

PLAN = EXAMPLES / "planned-positrons.csv"


@pytest.fixture(scope="module")
def hermes():
    return cffmpi.train("hermes", replicas=16, seed=7)


def test_card_prints_that_of_an_ensemble(hermes):
    cffmpi.save(hermes, "fit.h5")
    assert tomllib.loads(run("card", "fit.h5").stdout)["training"]["seed"] == 7
    assert "`cffmpi card fit.h5` prints its card" in refusal("train", "fit.h5")


def test_data_refuses_a_binning_for_a_card():
    assert "Leave out --binning" in refusal("data", "hermes", "--binning", "xB")


def test_data_writes_all_its_files_or_none():
    Path("matrix.txt").write_text("1 0.5\n0.5 1\n")
    rows(observable="ImH", xB=0.1, t=[-0.1, -0.2], value=[9, 7], stat=1).to_csv("table.csv", index=False)
    Path("card.toml").write_text('data = [{table = "table.csv", covariance = "matrix.txt"}]')
    assert "format" in refusal("data", "card.toml", "--covariance", "out.csv", "--plot", "table.jpg")
    assert not Path("out.csv").exists()


def test_impact_does_not_pretend_to_leave_out_an_ensembles_table(hermes):
    with pytest.raises(InputError, match="holds its data as they were fitted"):
        cffmpi.impact(hermes, PLAN, settings={"without": ["hermes2009-ac"]})


def test_impact_fits_a_repeated_luminosity_once(hermes):
    assert len(cffmpi.impact(hermes, PLAN, [2, 2])["ratio"]) == len(cffmpi.impact(hermes, PLAN, [2])["ratio"])


def test_a_parameter_that_is_named_twice_is_refused():
    with pytest.raises(InputError, match="C is named twice"):
        cffmpi.fit_model("hermes", free=["C", "C"])


def test_models_are_compared_on_data_without_an_xB():
    card = card_of(rows(observable="subtraction", t=0.0, value=1.0, stat=0.5))
    (distance,) = cffmpi.compare(["km09a", "km09b"], card).distances
    assert (distance["cff"], distance["rms_difference"]) == ("subtraction", pytest.approx(6.042 - 0.24))
