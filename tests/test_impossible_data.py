import contextlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import card_of, rows
from hypothesis import given
from hypothesis import strategies as st
from table_files import clean, read

import cffmpi
from cffmpi import InputError
from cffmpi.physics.kinematics import t_range
from cffmpi.problem.fit import read_data

POINT = {"beam_energy": 7.5, "beam_charge": -1, "xB": 0.3, "Q2": 2.2, "t": -0.25}


def measured(observable, count=12, error=0.05):
    table = rows(observable=observable, **POINT, phi=np.linspace(15, 345, count), ReH=-1, ImH=3, ImHt=1)
    value = cffmpi.predict_columns(table)
    return table.assign(value=value, stat=error * np.abs(value).max() * np.linspace(1, 1.7, count))


def fit_data(*tables, **sections):
    entries = [card_of(table, f"{i}.csv")["data"][0] for i, table in enumerate(tables)]
    return read_data({"data": entries} | sections)[1]


@given(digits=st.integers(2, 5), seed=st.integers(0, 99))
def test_a_copy_is_found_however_it_is_rounded(tmp_path_factory, digits, seed):
    random = np.random.default_rng(seed)
    table = measured("ALU").assign(xB=random.uniform(0.2, 0.3, 12), Q2=random.uniform(1.5, 2.2, 12))
    copy = table.round({"xB": digits, "Q2": digits - 1, "value": digits, "stat": digits + 1}).sample(
        frac=1, random_state=1
    )
    with contextlib.chdir(tmp_path_factory.mktemp("copies")):
        with pytest.raises(InputError, match=r"0\.csv and 1\.csv count the same events twice"):
            fit_data(table, copy[:5])
        with pytest.raises(InputError, match=r"0\.csv, line \d+: this row repeats line"):
            fit_data(pd.concat([table, copy]))
        # Another run in the same bins is no copy.
        again = copy.assign(value=(copy["value"] + copy["stat"] * random.normal(size=12)).round(3), stat=0.02)
        assert len(fit_data(table, again).values) == 24


def test_one_row_twice():
    table = measured("XUU").iloc[[0, 1, 2, 1]]
    with pytest.raises(InputError, match=r"line 5: this row repeats line 3.*allow_overlap"):
        fit_data(table)
    assert len(fit_data(table, allow_overlap=True).values) == 4


def test_two_selections_from_a_table_may_share_no_row():
    def card(edge):
        cuts = {"low": {"t_min": -0.2}, "high": {"t_max": edge}}
        return {"data": [{"table": "hermes2009-ac", "name": name, "cuts": own} for name, own in cuts.items()]}

    assert len(read_data(card(-0.2))[1].values) == len(cffmpi.read_table("hermes2009-ac"))
    with pytest.raises(InputError, match="same events twice"):
        read_data(card(-0.1))


@pytest.mark.parametrize("observable", ["XLU", "XUL", "XLL", "XUU"])
@pytest.mark.parametrize("factor", [1e-3, 1e3])
def test_a_cross_section_in_the_wrong_unit(observable, factor):
    table = measured(observable)
    assert len(fit_data(table).values) == 12
    with pytest.raises(InputError, match=r"units\.value"):
        fit_data(table.assign(value=table["value"] * factor, stat=table["stat"] * factor))


def test_a_helicity_difference_may_vanish():
    assert len(fit_data(measured("XLU").assign(value=0.0)).values) == 12


@pytest.mark.parametrize(
    ("observable", "value", "stat", "message"),
    [
        ("XUU", -0.05, 0.002, "negative far beyond"),
        ("AUL", -1.4, 0.05, "outside −1 to 1"),
        ("ALU", -999, 1, "outside −1 to 1"),
        ("ALU", 0.0, 1e-12, "too small"),
        ("XUU", 0.1, 1e-15, "too small"),
    ],
)
def test_values_that_cannot_be(observable, value, stat, message):
    table = measured(observable)
    table.loc[4, ["value", "stat"]] = value, stat
    with pytest.raises(InputError, match=f"line 6: .*{message}"):
        fit_data(table)
    table.loc[4, "stat"] = abs(value) + 0.01  # within its error, anything may be measured
    assert fit_data(table).values[4] == value


@pytest.mark.parametrize("matrix", ["1 -0.2\n-0.2 1", "100 20\n20 100"])
def test_a_correlation_matrix_is_no_covariance(matrix):
    Path("matrix.txt").write_text(matrix)
    with pytest.raises(InputError, match=r"is a correlation matrix.*multiply each entry"):
        read(clean(), covariance="matrix.txt")


def test_errors_may_really_be_one():
    Path("matrix.txt").write_text("1 0.2\n0.2 1")
    table = rows(observable="ImH", xB=[0.1, 0.2], t=-0.2, value=[9, 5], stat=1)
    assert read(table.to_csv(), covariance="matrix.txt").errors.tolist() == [1, 1]


def test_t_that_misses_tmin_by_its_rounding():
    tmin = t_range(0.41, 3.0)[1]
    with pytest.raises(InputError, match=r"line 2: .*rounding.*cuts\.t_max") as caught:
        read(clean(beam_energy=10.6, xB=0.41, Q2=3.0, t=[np.ceil(100 * tmin) / 100, -0.5]))
    assert "t-tmin" not in str(caught.value)


@pytest.mark.parametrize("entry", [{"name": "a\0b"}, {"name": "a\x1b[2J"}, {"normalization": {"a\0": 0.1}}])
def test_control_characters_in_names(entry):
    with pytest.raises(InputError, match=f"`data.1.{next(iter(entry))}` holds a control character"):
        read_data(card_of(measured("ALU"), entry=entry))
