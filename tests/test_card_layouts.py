import tomllib

import numpy as np
import pytest
from helpers import rows
from table_files import has, read

import cffmpi
from cffmpi import InputError
from cffmpi.measurements.dataset import exported
from cffmpi.physics.constants import M
from cffmpi.physics.kinematics import t_range

POINT = {"beam_energy": 6.5, "beam_charge": -1, "xB": 0.28, "Q2": 1.96, "t": -0.3, "phi": 70}
ALU = rows(observable="ALU", **POINT, value=[0.2, -0.1], stat=0.03).assign(phi=[70, 320])


def saved(table=ALU, **renamed):
    return table.rename(columns=renamed).to_csv(index=False)


def test_stand_ins():
    y, t_prime = 1.96 / (2 * M * 0.28 * 6.5), -0.3 - t_range(0.28, 1.96)[1]
    table = ALU.drop(columns=["Q2", "beam_energy", "t"]).assign(Q=1.4, y=y, t_prime=t_prime)
    has(read(saved(table)), Q2=1.96, beam_energy=6.5, t=-0.3)
    has(read(saved(ALU.assign(y="yes", Q="-"))), Q2=1.96, beam_energy=6.5)
    with pytest.raises(InputError, match="y = 55 must lie"):
        read(saved(table.assign(y=55)))


def test_y_at_a_collider():
    table = ALU.drop(columns="beam_energy").assign(xB=1e-3, target_energy=100, y=1.96 / (1e-3 * 4 * 10 * 100))
    assert read(saved(table)).table.rows["beam_energy"] == pytest.approx(10, rel=1e-4)


def test_aliases():
    text = saved(ALU.assign(observable=["beam", "target"]))
    has(read(text, aliases={"Beam": "ALU", "target": "AUL"}), observable=["ALU", "AUL"])
    has(read(text, aliases={"beam": "ALU"}, observables=["ALU"]), value=[0.2])
    has(read(saved(ALU.drop(columns="phi").assign(observable="s2")), aliases={"s2": "ALU sin2"}), harmonic="sin2")
    for entry, message in [
        ({}, "'beam' is no observable.*aliases"),
        ({"aliases": {"beam": "ALV"}}, "`aliases.beam`: 'ALV' is no observable"),
        ({"observables": ["XUU"]}, "no rows of 'XUU'"),
        ({"constants": {"observable": "ALU"}}, "both 'beam' and 'target'"),
    ]:
        with pytest.raises(InputError, match=message):
            read(text, **entry)


def test_a_constant_does_not_merge_harmonics():
    with pytest.raises(InputError, match="sin1 and sin2 apart"):
        read(saved(ALU.drop(columns="phi").assign(harmonic=["sin1", "sin2"])), constants={"harmonic": "sin1"})


@pytest.mark.parametrize("cell", ["e+/e-", "e±", "mu+/mu-", "$e^\\pm$", "both"])
def test_both_charges(cell):
    table = ALU.assign(observable="AC", ReH=-2, ImH=3)
    found = cffmpi.predict_columns(table.assign(beam_charge=cell))
    assert found.tolist() == cffmpi.predict_columns(table.drop(columns="beam_charge")).tolist()
    with pytest.raises(InputError, match="ALU is of one charge"):
        read(saved(ALU.assign(beam_charge=cell)))


def test_relative_errors():
    has(read(saved(), constants={"syst": "5%"}), syst=[0.01, 0.005])
    has(read(saved(ALU.assign(stat=["10 %", "0.04"], syst="+5%/-2%"))), stat=[0.02, 0.04], syst=[0.01, 0.005])
    has(read(saved(ALU.assign(s=5), s="syst (%)")), syst=[0.01, 0.005])
    shifts = read(saved(ALU.assign(beam="3%")), systematics={"beam": "beam"}).systematics["beam"]
    assert shifts == pytest.approx([0.006, -0.003])


def test_errors_of_values_in_percent():
    table, percent = ALU.assign(value=[20, -10], stat=3), {"units": {"value": "percent"}}
    has(read(saved(table, value="value [%]", stat="stat [%]")), value=[0.2, -0.1], stat=0.03)
    found = read(saved(table.assign(**{"acc [%]": 2}), value="value [%]"), systematics={"acc": "acc"})
    assert found.systematics["acc"] == pytest.approx([0.02, 0.02])
    has(read(saved(table), constants={"syst": "5%"}, **percent), syst=[0.01, 0.005])
    with pytest.raises(InputError, match="absolute or relative"):
        read(saved(table.assign(stat="3%")), **percent)


def test_units_in_the_file():
    table = rows(observable="XUU", **POINT | {"phi": 1.2, "beam_energy": 6500}, value=150, stat=6)
    units = {"beam_energy": "MeV", "Q2": "GeV^2", "phi": "rad", "value": "pb/GeV^4"}
    header, line = saved(table).splitlines()
    for text in (
        saved(table, **{name: f"{name} ({unit})" for name, unit in units.items()}),
        "\n".join([header, ",".join(units.get(name, "") for name in table), line]),
        saved(table.assign(beam_energy=6.5, units="pb/GeV4"), phi="φ [rad]", xB="$x_B$"),
    ):
        found = read(text)
        has(found, beam_energy=6.5, phi=np.degrees(1.2), value=0.15, stat=0.006)
        has(read(found.table.frame().to_csv(index=False)), value=0.15)
    with pytest.raises(InputError, match="'GeV' is not understood as a unit of Q2"):
        read(saved(Q2="Q2 [GeV]"))


@pytest.mark.parametrize("name", ["sys", "Syst. error", "systematic", "err_sys", "sys_unc"])
def test_spellings_of_syst(name):
    has(read(saved(ALU.assign(**{name: 0.02}), stat="stat. err.")), syst=0.02, stat=0.03)


@pytest.mark.parametrize("name", ["err2", "sys_up", "syst_c", "errF", "dvalue", "total", "%norm", "modelUncertainty"])
def test_an_error_is_not_ignored(name):
    text = saved(ALU.assign(**{name: 0.02}))
    with pytest.raises(InputError, match=f"column '{name}' looks like an error.*columns.syst"):
        read(text)
    has(read(text, columns={"syst": name}), syst=0.02 * (np.array([0.002, 0.001]) if "%" in name else 1))
    assert read(text, ignore=[name]).errors.tolist() == [0.03, 0.03]


def test_columns_that_only_resemble_errors():
    extra = {"syst": 0.04, "total_error": 0.05, "xB_err": 0.01, "status": 1, "error_type": "Gaussian", "system": 2}
    assert read(saved(ALU.assign(**extra))).errors == pytest.approx(0.05)


def test_a_spreadsheets_error_does_not_make_a_row_a_remark():
    with pytest.raises(InputError, match="line 3: '#DIV/0!'"):
        read(saved(ALU.assign(value=[0.2, "#DIV/0!"])[["value", *POINT, "observable", "stat"]]))


def test_a_row_of_units_that_are_all_blank():
    has(read(saved().replace("\n", "\n" + ",-" * 8 + "\n", 1)), value=[0.2, -0.1])


@pytest.mark.parametrize("name", ["ImH~", "Im H̃", r"$\mathrm{Im}\,\widetilde{\mathcal{H}}$"])
def test_a_cff_keeps_its_tilde(name):
    has(read(saved(ALU.assign(observable=["Im~H", name]))), observable=["ImH", "ImHt"])
    found = cffmpi.predict_columns(ALU.assign(**{name: 3}))
    assert found.tolist() == cffmpi.predict_columns(ALU.assign(ImHt=3)).tolist()


@pytest.mark.parametrize("column", [{"scale_error": 0.002}, {"scale_error": "0.2%"}, {"scale_error [%]": 0.2}])
def test_a_scale_error_in_percent(column):
    assert read(saved(ALU.assign(**column))).normalizations == {"table: normalization": pytest.approx(0.002)}


def test_a_constant_meant_for_other_rows_flips_no_sign():
    table = ALU.drop(columns="phi").iloc[[0, 0, 0]].assign(observable=["AUT", "AC", "ImH"])
    found = read(saved(table), constants={"harmonic": "cos1", "spin_harmonic": "sin"}, convention="bmk")
    has(found, value=[0.2, -0.2, 0.2])


def test_a_harmonic_of_the_photon_cross_section_is_refused():
    with pytest.raises(InputError, match="has no cos1 harmonic"):
        read(saved(ALU.drop(columns="phi").assign(observable="dsigma_dt", harmonic=["cos0", "cos1"])))


def test_an_export_holds_the_shifts_in_its_own_units():
    table = rows(observable="XUU", **POINT | {"phi": [70, 120]}, value=[150, 90], stat=6, acc=[3, -2], **{"rad %": 2})
    dataset = read(saved(table), units={"value": "pb"}, systematics=["acc", "rad %"])
    needs = tomllib.loads("\n".join(remark.partition("needs ")[2] for remark in dataset.remarks()))
    again = read(saved(rows(**exported([dataset]))), **needs)
    assert again.systematics == {
        "table: acc": pytest.approx([3e-3, -2e-3]),
        "table: rad %": pytest.approx([3e-3, 1.8e-3]),
    }
    assert exported([read(saved()), dataset])["shift table: acc"] == pytest.approx([0, 0, 3e-3, -2e-3])
