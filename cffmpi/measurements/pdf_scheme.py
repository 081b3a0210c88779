"""The order and the flavours of a PDF set, which must suit the model that it constrains."""

import logging
from typing import NamedTuple

from cffmpi.errors import InputError

log = logging.getLogger(__name__)


class PdfScheme(NamedTuple):
    """Of a set at the scale `Q2` in GeV², where it has `nf` active flavours. `order` is 0 for LO, if it is known."""

    Q2: float
    nf: int
    order: int | None
    has_other_scales: bool = True  # as an LHAPDF set does, and a table does not

    def check(self, name: str, nf: int, order: str) -> None:
        """Refuse a model with other flavours than the data set `name`, and warn of one of another order."""
        if self.nf != nf:
            cures = [f"choose with `constants.Q2` a scale at which it has {nf}"] if self.has_other_scales else []
            cures += [f"set `model.nf = {self.nf}`"] if self.nf in (3, 4) else []
            raise InputError(
                f"{name} has {self.nf} active flavours at Q² = {self.Q2:g} GeV², and the model has {nf}. "
                f"In the card, {', or '.join(cures)}."
            )
        own = order if self.order is None else "N" * self.order + "LO"
        if own != order:
            log.warning("%s is at %s and the model at %s. PDFs of different orders differ.", name, own, order)
