"""The command that prints a card."""

from typing import Annotated

from typer import Argument, Option

import cffmpi
from cffmpi.cli import options
from cffmpi.problem.presets import PRESETS


def card(
    card: Annotated[str, Argument(metavar="CARD", help=f"A TOML or ensemble file, or {options.A_PRESET}.")] = "hermes",
    full: Annotated[bool, Option("--full", help="Write out what it extends, and every default.")] = False,
    settings: options.Settings = None,
) -> None:
    """Print a preset's card, to start your own from. Any other, such as an ensemble's, is printed in full."""
    if card in PRESETS and not (full or settings):
        print(PRESETS[card].read_text("utf-8"), end="")
        return
    from cffmpi.ensemble.file import is_hdf5
    from cffmpi.problem.card import read_card

    given = cffmpi.load(card).fit.card if card not in PRESETS and is_hdf5(card) else card
    print(read_card(given, options.card_settings(settings))[0].as_toml(), end="")
