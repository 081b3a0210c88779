"""The command that prints a card."""

from typing import Annotated

from typer import Option

from cffmpi.cli import options
from cffmpi.problem.presets import PRESETS


def card(
    card: options.Card = "hermes",
    full: Annotated[bool, Option("--full", help="Write out what it extends, and every default.")] = False,
    settings: options.Settings = None,
) -> None:
    """Print a preset's card, to start your own from. A file, or a card changed by --set, is printed in full."""
    if card in PRESETS and not (full or settings):
        print(PRESETS[card].read_text("utf-8"), end="")
        return
    from cffmpi.problem.card import read_card

    print(read_card(card, options.card_settings(settings))[0].as_toml(), end="")
