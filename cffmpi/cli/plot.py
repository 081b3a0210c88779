"""The command that draws a figure."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import cffmpi
from cffmpi.cli import options
from cffmpi.cli.output import figure_format, write_figure, write_table
from cffmpi.cli.output import log as messages
from cffmpi.errors import InputError
from cffmpi.outputs import claim, together


def _variable(name: str, text: str) -> Any:
    return Option(f"--{name}", metavar="VALUES", help=text)


def _is_range(text: str | None) -> bool:
    """As `0.1:0.5` is: the two ends of an axis."""
    return text is not None and text.count(":") == 1 and "," not in text


def _numbers(text: str, option: str) -> list[float]:
    return options.numbers(text.replace(":", ",") if _is_range(text) else text, option)


def plot(
    what: Annotated[str, Argument(metavar="WHAT", help="Such as ImH,ReH; twist-two; H_u; J_q; XUU; AC:cos1.")],
    sources: Annotated[list[str] | None, Argument(metavar="[SOURCE]...", help="Ensemble files and models.")] = None,
    against: Annotated[str | None, Option(metavar="AXIS", help="xB, xi, W, t, Q2, phi or x.")] = None,
    xB: Annotated[str | None, _variable("xB", "A panel for each, as in 0.1,0.2. For the axis, 0.01:0.5.")] = None,
    xi: Annotated[str | None, _variable("xi", "In place of xB, which is 2ξ/(1 + ξ).")] = None,
    W: Annotated[str | None, _variable("W", "In GeV, in place of xB.")] = None,
    t: Annotated[str | None, _variable("t", "In GeV², negative.")] = None,
    Q2: Annotated[str | None, _variable("Q2", "In GeV².")] = None,
    x: Annotated[str | None, _variable("x", "For a GPD. `xi` is the cross-over line.")] = None,
    phi: Annotated[str | None, _variable("phi", "In degrees, in the Trento convention.")] = None,
    harmonic: Annotated[str | None, _variable("harmonic", "In place of φ, such as sin1,sin2.")] = None,
    beam_energy: Annotated[str | None, _variable("beam-energy", "In GeV.")] = None,
    beam_charge: Annotated[str | None, _variable("beam-charge", "Default: -1.")] = None,
    beam_polarization: Annotated[str | None, _variable("beam-polarization", "For BCSA.")] = None,
    target: Annotated[str | None, _variable("target", "p or n.")] = None,
    target_energy: Annotated[str | None, _variable("target-energy", "In GeV, at a collider.")] = None,
    spin_harmonic: Annotated[str | None, _variable("spin-harmonic", "sin or cos of φ − φS.")] = None,
    spin_axis: Annotated[str | None, _variable("spin-axis", "photon (default) or beam.")] = None,
    t_limit: Annotated[str | None, _variable("t-limit", "The largest −t, for sigma. Default: 1.")] = None,
    data: Annotated[
        list[str] | None, Option(metavar="TABLE", help="Add the rows of a table, a card or an ensemble. Repeatable.")
    ] = None,
    local: Annotated[Path | None, Option(help="Add the fits in a table from `cffmpi local`.")] = None,
    near: Annotated[float, Option(help="By what fraction the data's kinematics may differ from those given.")] = 0.15,
    overlay: Annotated[
        str | None, Option(metavar="NAME", help="A variable whose values share a panel, or `quantity`.")
    ] = None,
    label: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A source's name in the legend. Repeat it for each, in turn.")
    ] = None,
    prior: Annotated[bool, Option("--prior", help="Outline each ensemble's prior.")] = False,
    log: Annotated[str | None, Option(metavar="x|y|xy|none", help="The logarithmic axes.")] = None,
    times_x: Annotated[bool | None, Option("--times-x/--no-times-x", help="Multiply by the axis's variable.")] = None,
    ylim: Annotated[str | None, Option(metavar="LOW:HIGH", help="The vertical range.")] = None,
    columns: Annotated[int | None, Option(help="Of panels.")] = None,
    grid: Annotated[bool, Option("--grid", help="Draw grid lines.")] = False,
    output: Annotated[Path, Option("--output", "-o", help="A .pdf, .png or .svg.")] = Path("plot.pdf"),
    numbers: Annotated[Path | None, Option(help="Also write all that is drawn here, as CSV.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw CFFs, GPDs or observables, with data.

    With --data and no kinematics, each bin of the data gets a panel.
    """
    figure_format(output)
    if label and not len(label) == len(set(label)) == len(sources or []):
        raise InputError(f"Give --label once for each of the {len(sources or [])} sources, each with another text.")
    named = dict(zip(label, sources or [], strict=True)) if label else sources or []
    numeric = {"xB": xB, "xi": xi, "W": W, "t": t, "Q2": Q2, "phi": phi, "x": None if x == "xi" else x}
    ranges = [name for name, text in numeric.items() if _is_range(text)]
    against = against or next(iter(ranges), None)
    for name in (name for name in ranges if name != against):
        raise InputError(f"--{name} is a range, but the axis is {against}. For panels, list values as in 0.1,0.2.")
    numeric |= {"beam_energy": beam_energy, "beam_charge": beam_charge, "beam_polarization": beam_polarization}
    numeric |= {"target_energy": target_energy, "t_limit": t_limit, "ylim": ylim}
    words = {"harmonic": harmonic, "spin_harmonic": spin_harmonic, "spin_axis": spin_axis, "target": target}
    given: dict[str, Any] = {"x": x} | {name: options.names(text) for name, text in words.items()}
    given |= {name: _numbers(text, f"--{name.replace('_', '-')}") for name, text in numeric.items() if text is not None}
    with claim(output, numbers, overwrite=overwrite):
        if local:
            from cffmpi.studies.local_results import read_local_fits

            given["local"] = read_local_fits(local)
        given |= {"data": data or [], "near": near, "overlay": overlay and overlay.replace("-", "_"), "prior": prior}
        given |= {"log": log, "times_x": times_x, "columns": columns, "grid": grid}
        figure = cffmpi.plot(options.names(what) or [], named, against, **given)
        with together():
            write_figure(figure, output)
            if numbers:
                write_table(figure.numbers, numbers)
    messages.info("Wrote %s.", " and ".join(str(path) for path in (output, numbers) if path))
