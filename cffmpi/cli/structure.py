"""The commands that read GPDs and what follows from them off a source, and the one that exports it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import cffmpi
from cffmpi.cli import options
from cffmpi.cli.output import log, write_figure, write_table
from cffmpi.errors import InputError
from cffmpi.outputs import claim, together

if TYPE_CHECKING:
    from cffmpi.models.estimates import Estimates

_LIST = "Such as 0.1,0.2; or 0.1:0.5:9 for nine values."
Curves = Annotated[Path | None, Option("--output", "-o", help="Also write every curve with its band here, as CSV.")]
Drawing = Annotated[Path | None, Option("--figure", help="Also draw them here, as .pdf, .png or .svg.")]
Scale = Annotated[float | None, Option("--Q2", help="The scale in GeV². Default: 4, or 2.5 for a fit of CFFs.")]


def _numbers(**texts: str | None) -> dict[str, Any]:
    return {key: options.numbers(text, f"--{key}") for key, text in texts.items() if text is not None}


def gpds(
    source: options.Source,
    t: Annotated[str, Option("--t", help=f"In GeV², zero or negative. {_LIST}")],
    Q2: Annotated[str, Option("--Q2", help="The scale in GeV².")] = "4",
    x: Annotated[str | None, Option("--x", help="From -1 to 1. Moments need none.")] = None,
    xi: Annotated[str | None, Option("--xi", help="From 0 to below 1. Moments need none.")] = None,
    gpd: Annotated[str | None, Option(metavar="NAMES", help="Only these: H_u, E_d+, or moments such as A20_g.")] = None,
    output: options.Csv = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Print GPDs or their moments on a grid, with their bands."""
    from cffmpi.models.estimates import gpd_table

    with claim(output, overwrite=overwrite):
        axes = _numbers(x=x, xi=xi, t=t, Q2=Q2)
        write_table(gpd_table(cffmpi.open_source(source), axes, options.names(gpd)), output)


def _deliver(
    found: Estimates, output: Path | None, figure: Path | None, draw: Callable[[], Any], **points: str | None
) -> None:
    """Write the files and print the summary. Without an `output`, print too the curves whose `points` were given."""
    with together():
        if figure:
            write_figure(draw(), figure)
        if output:
            write_table(found.columns(), output, found.notes)
    print(found)
    if not output and (asked := {name for name, text in points.items() if text}):
        print()
        write_table(found.columns([name for name, each in found.estimates.items() if asked & each.at.keys()]), None)


def mechanics(
    source: options.Source,
    t: Annotated[str | None, Option("--t", help=f"For the form factors, in GeV². {_LIST}")] = None,
    r: Annotated[str | None, Option("--r", help="For the pressure and shear, in fm.")] = None,
    Q2: Scale = None,
    multipole: Annotated[bool, Option("--multipole", help="Fit a multipole to each replica's D(t).")] = False,
    mass: Annotated[float | None, Option(help="The multipole's, in GeV. Default: 0.8.")] = None,
    power: Annotated[float | None, Option(help="The multipole's. Default: 3.")] = None,
    output: Curves = None,
    figure: Drawing = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Give the D-term, pressure and shear; from GPDs also A, B and J."""
    with claim(output, figure, overwrite=overwrite):
        shape = {key: value for key, value in (("mass", mass), ("power", power)) if value is not None}
        found = cffmpi.open_source(source).mechanics(**_numbers(t=t, r=r), Q2=Q2, multipole=multipole, **shape)
        _deliver(found, output, figure, lambda: cffmpi.report.mechanics_figure(found), t=t, r=r)


def densities(
    source: options.Source,
    x: Annotated[str | None, Option("--x", help=f"{_LIST} Default: 0.05,0.2,0.4.")] = None,
    b: Annotated[str | None, Option("--b", help="The impact parameter, in fm.")] = None,
    Q2: Scale = None,
    partons: Annotated[str, Option(metavar="NAMES", help="Such as u, g, or d- for valence quarks.")] = "u,d",
    output: Curves = None,
    figure: Drawing = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Give parton densities in the transverse plane."""
    with claim(output, figure, overwrite=overwrite):
        opened = cffmpi.open_source(source)
        found = opened.densities(**_numbers(x=x, b=b), Q2=Q2, partons=options.names(partons) or [])
        _deliver(found, output, figure, lambda: cffmpi.report.density_figure(found), b=b)


def export(
    source: options.Source,
    output: Annotated[Path, Option("--output", "-o", help="A .csv or .nc file, or with --lhapdf a folder.")],
    xB: Annotated[str | None, Option("--xB", help=f"For CFFs. {_LIST}")] = None,
    x: Annotated[str | None, Option("--x", help="For GPDs.")] = None,
    xi: Annotated[str | None, Option("--xi", help="For GPDs.")] = None,
    t: Annotated[str | None, Option("--t", help="In GeV².")] = None,
    Q2: Annotated[str | None, Option("--Q2", help="In GeV².")] = None,
    names: Annotated[str | None, Option(metavar="NAMES", help="Only these, such as ImH,ReH or H_u,E_u.")] = None,
    target: Annotated[str | None, Option(metavar="p|n", help="For the CFFs of a source that has both.")] = None,
    lhapdf: Annotated[str | None, Option(metavar="H|E|Ht|Et", help="Write this GPD at ξ = 0 as an LHAPDF set.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write every replica's CFFs or GPDs, for other programs."""
    if lhapdf is None:
        axes: dict[str, Any] = {"t": None} | _numbers(xB=xB, x=x, xi=xi, t=t, Q2=Q2)
        cffmpi.export(source, output, **axes, names=options.names(names), target=target, overwrite=overwrite)
    elif xB or xi or names or target:
        raise InputError("An LHAPDF set is one GPD of the proton at ξ = 0, so --lhapdf takes only --x, --t and --Q2.")
    else:
        cffmpi.export_lhapdf(source, output, gpd=lhapdf, **_numbers(x=x, t=t, Q2=Q2), overwrite=overwrite)
    log.info("Wrote %s.", output)
