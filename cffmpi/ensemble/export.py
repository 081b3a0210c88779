"""Every replica's CFFs or GPDs on a grid, as CSV or NetCDF, for other programs."""

import os
from collections.abc import Sequence
from io import StringIO
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cffmpi.arrays import Floats, Ints
from cffmpi.ensemble.ensemble import Ensemble
from cffmpi.ensemble.networks import NetworkSource
from cffmpi.ensemble.sources import SourceLike, open_source
from cffmpi.errors import InputError
from cffmpi.measurements.export import write_csv
from cffmpi.models.gpd_methods import name_list
from cffmpi.models.source import FITTED, MODEL, Source
from cffmpi.outputs import claim, followed, replacing
from cffmpi.physics.gpd_names import MOMENTS
from cffmpi.tables import printable
from cffmpi.version import __version__

_UNITS = {"t": "GeV^2", "Q2": "GeV^2"}
_CFF_CONVENTIONS = (
    "Dimensionless helicity CFFs of Belitsky Mueller and Ji (arXiv:1212.6674) in the target's rest frame.",
    "Ht and Et are H-tilde and E-tilde. _0p and _mp flip the photon's helicity by one and by two units.",
    "Those without _u or _d include the quarks' squared charges.",
    "subtraction is C(t) in Re H = dispersion integral - C.",
)
_GPD_CONVENTIONS = (
    "Dimensionless GPDs of the proton in the MS-bar scheme at the factorisation scale Q2.",
    "Ht and Et are H-tilde and E-tilde. At xi = t = 0: H_u(x) = u(x) and H_u(-x) = -ubar(x) and H_g(x) = x g(x).",
)
_MOMENT_CONVENTIONS = (
    "Dimensionless moments of the proton's GPDs in the MS-bar scheme at the factorisation scale Q2.",
    "Names are the lattice's (Diehl hep-ph/0307382). At and Bt are A-tilde and B-tilde. D = 4 C20. J = (A20 + B20)/2.",
)
_STATISTICS = "Take means and errors over replicas only after computing an observable from each."


class _Grid(NamedTuple):
    axes: dict[str, Floats]
    replicas: Ints
    values: dict[str, Floats]  # (replica, point), in which the last axis runs fastest
    notes: list[str]


def origin_of(source: Source) -> str:
    """A sentence that says what wrote a file, and from what."""
    text = f"Written by cffmpi {__version__} from {printable(source.name)}"
    if not source.gpd_quantities or not isinstance(source, NetworkSource):
        return text + "."
    model = source.fit.card.model
    coupling = f"alpha_s({model.input_Q2:g} GeV^2) = {model.input_alpha_s:g}"
    return f"{text} at {model.order} with {model.nf} flavours and {coupling}."


def _grid(source: Source, given: dict[str, ArrayLike | None], names: Sequence[str] | None, target: str | None) -> _Grid:
    try:
        axes = {key: np.asarray(values, float).ravel() for key, values in given.items() if values is not None}
    except ValueError as error:
        raise InputError(f"The grid must be numbers: {error}.") from None
    mesh = dict(zip(axes, np.ix_(*axes.values()), strict=True))
    names = None if names is None else name_list(names)
    of_t = axes.keys() - {"Q2"} == {"t"}
    of_moments = of_t and any(name in MOMENTS for name in names or ())
    if of_moments or axes.keys() == {"x", "xi", "t", "Q2"}:
        if target not in (None, "p"):
            raise InputError("GPDs and their moments are the proton's. For the neutron's, exchange u and d.")
        if "Q2" not in axes:
            raise InputError("For moments of GPDs give Q2 as well.")
        values = source.moments(names or (), **mesh) if of_moments else source.gpds(**mesh, names=names)
        notes = [*(_MOMENT_CONVENTIONS if of_moments else _GPD_CONVENTIONS)]
    elif axes.keys() - {"Q2"} == {"xB", "t"} or (of_t and names):
        if "Q2" not in axes and source.needs_Q2 and source.default_Q2:
            return _grid(source, given | {"Q2": source.default_Q2}, names, target)
        for name in set(names or ()) - set(source.quantities):
            raise InputError(f"{source.name} has no CFF '{name}'. {source.hint_for(name, source.quantities)}")
        source.check_names(names := names or source.quantities, with_xB=not of_t)
        sites = source.sites(mesh.get("xB"), mesh["t"], mesh.get("Q2"), target)
        values, notes = source.values_by_name(sites, names), [*_CFF_CONVENTIONS]
        notes.append(f"The target is the {'neutron' if sites.neutron[0] else 'proton'}.")
        statuses = {name: source.status(name) for name in (*names, *source.assumed_zero)}
        for status in dict.fromkeys(each for each in statuses.values() if each not in (FITTED, MODEL)):
            notes.append(f"{status.capitalize()}: {' '.join(name for name in statuses if statuses[name] == status)}.")
    else:
        raise InputError(
            "For CFFs give xB and t, with Q2 if you wish. For GPDs give x, xi, t and Q2. "
            "For the subtraction constant or moments of GPDs give their names, t and Q2."
        )
    ids = source.ids[source.kept] if isinstance(source, Ensemble) else np.arange(source.samples)
    return _Grid(axes, ids, values, [origin_of(source), *notes, "t and Q2 are in GeV^2.", _STATISTICS])


def _write_csv(grid: _Grid, stream: Any) -> None:
    head = StringIO()
    write_csv({name: [] for name in ("replica", *grid.axes, *grid.values)}, head, grid.notes)
    stream.write(head.getvalue().encode())
    points = np.array([each.ravel() for each in np.meshgrid(*grid.axes.values(), indexing="ij")]).T
    starts = [",".join(f"{value:.12g}" for value in point) for point in points.tolist()]
    template = "".join(f"@,{start}{',%.9g' * len(grid.values)}\n" for start in starts)
    for i, replica in enumerate(grid.replicas.tolist()):
        numbers = np.column_stack([values[i] for values in grid.values.values()])
        stream.write((template.replace("@", str(replica)) % tuple(numbers.ravel().tolist())).encode())


def _write_netcdf(grid: _Grid, stream: Any) -> None:
    from scipy.io import netcdf_file

    # It closes what it is given, so it gets a second handle.
    with netcdf_file(os.fdopen(os.dup(stream.fileno()), "wb"), "w", version=2) as file:
        file.source, file.comment = grid.notes[0].encode(), "\n".join(grid.notes[1:]).encode()
        coordinates = {"replica": grid.replicas.astype(np.int32), **grid.axes}
        for name, values in coordinates.items():
            file.createDimension(name, len(values))
        for name, values in (coordinates | grid.values).items():
            variable = file.createVariable(name, values.dtype, (name,) if name in coordinates else tuple(coordinates))
            variable[:], variable.units = values.reshape(variable.shape), _UNITS.get(name, "1")


def export(
    source: SourceLike,
    output: str | PathLike[str],
    *,
    t: ArrayLike,
    xB: ArrayLike | None = None,
    x: ArrayLike | None = None,
    xi: ArrayLike | None = None,
    Q2: ArrayLike | None = None,
    names: Sequence[str] | None = None,
    target: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write every kept replica's CFFs or GPDs on a grid, with their conventions and units.

    Parameters
    ----------
    source : str, path, Ensemble or Model
        As for `open_source`.
    output : str or path
        A `.csv` file gets a row for each replica and point, and a `.nc` file (NetCDF) an axis for each coordinate.
    t, xB, x, xi, Q2 : array_like
        The grid's axes, with `t` and `Q2` in GeV². `xB` asks for CFFs, and `x` with `xi` for GPDs. With neither,
        `names` are `subtraction`, or moments of GPDs such as `J_q`.
    names : sequence of str, optional
        Such as `ImH` or `E_u`; by default, all.
    target : {"p", "n"}, optional
        Whose CFFs, if the source has both.
    overwrite : bool
        Whether an existing file may be replaced.

    Examples
    --------
    >>> import pandas as pd
    >>> cffmpi.export("km09b", "cffs.csv", xB=[0.1, 0.2], t=-0.2, names=["ImH"])
    >>> list(pd.read_csv("cffs.csv", comment="#"))
    ['replica', 'xB', 't', 'ImH']
    """
    writer = {".csv": _write_csv, ".nc": _write_netcdf}.get(Path(output).suffix.lower())
    if not writer:
        raise InputError(f"Cannot tell the format of {output}. End its name in .csv, or in .nc for NetCDF.")
    with claim(output, overwrite=overwrite):
        grid = _grid(open_source(source), {"xB": xB, "x": x, "xi": xi, "t": t, "Q2": Q2}, names, target)
        with replacing(followed(output)) as stream:
            writer(grid, stream)
