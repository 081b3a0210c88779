"""One self-contained HTML page, from sections of text, tables and figures."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jinja2

from cffmpi.report.style import Figure
from cffmpi.tables import TextTable, cell
from cffmpi.version import __version__


@dataclass(frozen=True)
class Image:
    caption: str
    figure: Figure
    folded: bool | None = None  # None: it cannot be folded away

    @property
    def uri(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.figure._repr_png_()).decode()


class Code(NamedTuple):
    code: str


class Section(NamedTuple):
    title: str
    blocks: Sequence[str | TextTable | Image | Code]


@dataclass(frozen=True)
class Page:
    title: str
    verdict: Sequence[str]
    sections: Sequence[Section]

    def html(self) -> str:
        environment = jinja2.Environment(autoescape=True, trim_blocks=True)
        environment.filters["cell"] = cell
        template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
        return template.render(vars(self), version=__version__)

    def figures(self, suffix: str) -> dict[str, Figure]:
        """By a file name made of each one's number and caption."""
        images = [block for section in self.sections for block in section.blocks if isinstance(block, Image)]
        words = ("-".join(re.findall("[a-z0-9]+", image.caption.partition(":")[0].lower()))[:60] for image in images)
        return {f"{i + 1:02}-{name}{suffix}": images[i].figure for i, name in enumerate(words)}
