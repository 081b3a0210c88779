"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cffmpi import limits
from cffmpi.errors import InputError
from cffmpi.problem.presets import PRESETS

A_PRESET = f"a preset: {', '.join(PRESETS)}"
Card = Annotated[str, Argument(metavar="CARD", help=f"A TOML file or {A_PRESET}.")]
Source = Annotated[
    str, Argument(metavar="SOURCE", help="An ensemble file, or a model: kms11, km09a, km09b, gk16, gepard:KM15.")
]
Csv = Annotated[Path | None, Option("--output", "-o", help="Write CSV here, not to standard output.")]
Html = Annotated[Path | None, Option("--report", help="Also write an HTML report here.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing result.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Replicas = Annotated[int | None, Option(help="In place of the card's training.replicas.")]
Seed = Annotated[int | None, Option(help="In place of the card's training.seed.")]
Threads = Annotated[int | None, Option(help="For each rank. Default: all cores, or under a launcher one.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="SECTION.KEY=VALUE", help="Change a key of the card.")]


def card_settings(given: list[str] | None, replicas: int | None = None, seed: int | None = None) -> dict[str, Any]:
    """The keys of the card that --set, --replicas and --seed change."""
    from cffmpi.problem.card import parse_settings, run_settings

    return parse_settings(given or []) | run_settings(replicas, seed)


def numbers(text: str, option: str) -> list[float]:
    """`0.1,0.2`; `0.1:0.5:9` for nine evenly spaced values; or `1e-4:0.1:9:log` for nine in even ratios."""
    import numpy as np

    found: list[float] = []
    try:
        for item in text.replace("−", "-").split(","):
            *ends, count = item.removesuffix(":log").split(":")
            if ends and (len(ends) != 2 or not 1 <= int(count) <= limits.GRID_POINTS):
                raise ValueError(item)
            if item.endswith(":log") and not (ends and float(ends[0]) * float(ends[1]) > 0):
                raise ValueError(item)
            spaced = np.geomspace if item.endswith(":log") else np.linspace
            found += spaced(float(ends[0]), float(ends[1]), int(count)).tolist() if ends else [float(count)]
    except ValueError:
        raise InputError(
            f"{option} takes numbers such as 0.1,0.2 or a range such as 0.1:0.5:9 or 1e-4:0.1:9:log, not '{text}'."
        ) from None
    return found


def names(text: str | None) -> list[str] | None:
    """The items of a list with commas."""
    return None if text is None else [name.strip() for name in text.split(",")]


def grid(xB: str, t: str, Q2: str | None) -> tuple[Any, Any, Any]:
    """Every combination, as arrays that broadcast."""
    import numpy as np

    xBs, ts = np.array(numbers(xB, "--xB")), np.array(numbers(t, "--t"))
    return xBs[:, None, None], ts[:, None], None if Q2 is None else numbers(Q2, "--Q2")
