"""GPDs at ξ = 0 as a set in LHAPDF 6's format `lhagrid1` (Buckley and others, arXiv:1412.7420)."""

import re
from itertools import product
from os import PathLike
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import ArrayLike

from cffmpi.arrays import Floats
from cffmpi.ensemble.export import origin_of
from cffmpi.ensemble.networks import NetworkSource
from cffmpi.ensemble.sources import SourceLike, open_source
from cffmpi.errors import InputError, suggestion
from cffmpi.models.gpd_methods import checked_points
from cffmpi.models.source import Source
from cffmpi.outputs import claim, claim_folder, together, write_whole
from cffmpi.physics.cffs import STRUCTURES

_QUARK_CODES, _GLUON_CODE = {"d": 1, "u": 2, "s": 3, "c": 4}, 21  # the Particle Data Group's
_X = np.r_[np.geomspace(1e-5, 0.1, 61)[:-1], np.linspace(0.1, 1, 46)]
_Q2 = np.geomspace(1, 1024, 16)
_MOST_MEMBERS = 9999  # a member's number has four digits


def _knots(name: str, values: ArrayLike) -> Floats:
    knots = np.unique(checked_points(**{name: values})[0])
    if len(knots) < 4 or knots[0] <= 0:
        raise InputError(f"An LHAPDF grid needs at least four distinct values of {name}, all positive.")
    return knots


def _densities(source: Source, gpd: str, x: Floats, t: float, Q2: Floats) -> dict[int, Floats]:
    """By the parton's code, x f as (sample, x and Q²)."""
    quarks = [quark for quark in _QUARK_CODES if f"{gpd}_{quark}" in source.gpd_quantities]
    partons = ["g", *(quark + part for quark in quarks for part in "+-")]
    found = source.gpds(x[:, None], 0.0, t, Q2, [f"{gpd}_{parton}" for parton in partons])
    densities = {_GLUON_CODE: found[f"{gpd}_g"]}
    for quark, sign in product(quarks, (1, -1)):  # the C-even and C-odd parts are q ± q̄
        both = found[f"{gpd}_{quark}+"] + sign * found[f"{gpd}_{quark}-"]
        densities[sign * _QUARK_CODES[quark]] = x.repeat(len(Q2)) * both / 2
    return dict(sorted(densities.items()))


def export_lhapdf(
    source: SourceLike,
    folder: str | PathLike[str],
    *,
    gpd: str = "H",
    t: float = 0.0,
    x: ArrayLike | None = None,
    Q2: ArrayLike | None = None,
    overwrite: bool = False,
) -> None:
    """Write one GPD at ξ = 0 and a fixed t as an LHAPDF set. Member 0 is the mean, and the others the kept replicas.

    Parameters
    ----------
    source : str, path, Ensemble or Model
        As for `open_source`. It must have GPDs.
    folder : str or path
        The set's folder, whose name becomes the set's.
    gpd : {"H", "E", "Ht", "Et"}
        At t = 0, H gives the unpolarised PDFs and Ht the polarised ones.
    t : float
        In GeV².
    x, Q2 : array_like, optional
        The knots. By default x runs from 10⁻⁵ to 1, and Q² from 1 to 1024 GeV².
    overwrite : bool
        Whether an existing set's files may be replaced.

    Examples
    --------
    >>> import os
    >>> cffmpi.export_lhapdf("gk16", "GK16_E", gpd="E", t=-0.2, Q2=[2, 4, 8, 16])
    >>> sorted(os.listdir("GK16_E"))
    ['GK16_E.info', 'GK16_E_0000.dat']
    """
    folder = Path(folder).expanduser()
    if not re.fullmatch(r"[A-Za-z0-9][\w.+-]*", folder.name, re.ASCII):
        raise InputError(f"'{folder.name}' cannot name an LHAPDF set. Use only letters, digits and _ . + -")
    if gpd not in STRUCTURES:
        raise InputError(
            f"An LHAPDF set holds one GPD for all partons, and '{gpd}' is none. {suggestion(gpd, STRUCTURES)}"
        )
    if np.size(t) != 1:
        raise InputError("An LHAPDF set holds one value of t. Write a set for each.")
    t, x, Q2 = (
        checked_points(t=t)[0].item(),
        _knots("x", _X if x is None else x),
        _knots("Q2", _Q2 if Q2 is None else Q2),
    )
    info_file = folder / f"{folder.name}.info"
    with claim_folder(folder), claim(info_file, overwrite=overwrite):
        opened = open_source(source)
        opened.check_gpds()
        if opened.samples > _MOST_MEMBERS:
            raise InputError(f"An LHAPDF set holds at most {_MOST_MEMBERS} replicas, not {opened.samples}.")
        count = opened.samples + (opened.samples > 1)
        files = [folder / f"{folder.name}_{member:04}.dat" for member in range(count)]
        with claim(*files, overwrite=overwrite), together():
            densities = _densities(opened, gpd, x, t, Q2)
            members = np.stack(list(densities.values()), axis=2)
            axes = [" ".join(f"{value:.10e}" for value in knots) for knots in (x, np.sqrt(Q2))]
            head = "\n".join(["Format: lhagrid1", "---", *axes, " ".join(map(str, densities)), ""])
            body = (" ".join(["%.8e"] * len(densities)) + "\n") * members.shape[1] + "---\n"
            for member, (file, values) in enumerate(zip(files, [members.mean(0), *members], strict=False)):
                kind = f"PdfType: {'replica' if member else 'central'}\n"
                write_whole(file, (kind + head + body % tuple(values.ravel().tolist())).encode())
            info = _info(opened, f"{gpd}(x, xi = 0, t = {t:g} GeV^2)", list(densities), count, x, Q2)
            write_whole(info_file, yaml.safe_dump(info, sort_keys=False, default_flow_style=None, width=10**6).encode())


def _info(source: Source, what: str, codes: list[int], members: int, x: Floats, Q2: Floats) -> dict[str, object]:
    # LHAPDF insists on a coupling, so a model that does not evolve gives that of its default theory.
    theory = (source.fit.parametrisation if isinstance(source, NetworkSource) else source).theory  # type: ignore[union-attr]
    loops, Q = int(theory.order == "NLO"), np.sqrt(Q2).tolist()
    return {
        "SetDesc": f"The proton's GPD {what}. {origin_of(source)}",
        "Format": "lhagrid1",
        "DataVersion": 1,
        "NumMembers": members,
        "Particle": 2212,
        "Flavors": codes,
        "OrderQCD": loops,
        "FlavorScheme": "fixed",
        "NumFlavors": theory.nf,
        "ErrorType": "replicas",
        "ForcePositive": 0,
        "XMin": x[0].item(),
        "XMax": x[-1].item(),
        "QMin": Q[0],
        "QMax": Q[-1],
        "AlphaS_OrderQCD": loops,
        "AlphaS_Type": "ipol",
        "AlphaS_Qs": Q,
        "AlphaS_Vals": theory.alpha_s(Q2).tolist(),
    }
