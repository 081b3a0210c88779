"""A card's content as plain dicts: read from its file, and laid over the cards that it extends."""

import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from cffmpi import limits
from cffmpi.errors import InputError, suggestion
from cffmpi.measurements import catalogue
from cffmpi.measurements.sheet import read_lines
from cffmpi.problem.presets import PRESETS

Content = dict[str, Any]
EXTENDS, WITHOUT = "extends", "without"


def read_content(name: str, folder: Path = Path()) -> tuple[Content, Path]:
    """What the preset, or the file in `folder`, with this name holds; and its path."""
    path = PRESETS.get(name) or folder / Path(name).expanduser()
    shown = name if name in PRESETS or folder == Path() else path
    if not path.exists():
        raise InputError(f"{shown} is neither a file nor a preset. {suggestion(name, PRESETS)}")
    if path.suffix == ".h5":
        raise InputError(f"{shown} is an ensemble, and no card. `cffmpi card {shown}` prints its card.")
    try:
        return tomllib.loads("\n".join(read_lines(path))), path
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{shown} is not a TOML card: {error}.") from None


def _entries(content: Content) -> list[Content]:
    """The [[data]] that are well formed. Validation explains the others."""
    data = content.get("data")
    return [entry for entry in data if isinstance(entry, dict)] if isinstance(data, list) else []


def _moved(entry: Content, folder: Path) -> Content:
    """A [[data]] of a card in `folder`, with its files as seen from where `folder` starts."""
    files = ["covariance"] if entry["table"] in catalogue.listings() else ["covariance", "table"]
    return entry | {key: str(folder / entry[key]) for key in files if entry.get(key) and entry[key][0] != "~"}


def _names(entry: Content) -> set[str]:
    """All that `without` may call a [[data]]."""
    table = str(entry.get("table", ""))
    return {table, Path(table).name, str(entry.get("name") or Path(table).stem)}


def leave_out(content: Content, patterns: Any, origin: str) -> Content:
    """`content` without the [[data]] that these names, which may have wildcards, match. Each must match one."""
    patterns = [patterns] if isinstance(patterns, str) else patterns
    if not isinstance(patterns, list) or not all(isinstance(pattern, str) for pattern in patterns):
        raise InputError(f'{origin}: `without` is a list of tables, such as ["clas2018-xuu", "halla*"].')
    entries, dropped = _entries(content), set[int]()
    for pattern in patterns:
        found = {id(e) for e in entries if any(name == pattern or fnmatchcase(name, pattern) for name in _names(e))}
        if not found:
            known = [str(entry.get("name") or entry.get("table")) for entry in entries]
            raise InputError(f"{origin}: `without`: there is no table '{pattern}'. {suggestion(pattern, known)}")
        dropped |= found
    return content | {"data": [entry for entry in content["data"] if id(entry) not in dropped]} if dropped else content


def lineage(content: Content, folder: Path, origin: str) -> list[tuple[Content, Path, str]]:
    """A card and all that it extends, the oldest first: each one's content, its folder from `folder`, and its name."""
    found, relative = [(content, Path(), origin)], Path()
    while (name := content.get(EXTENDS)) is not None:
        if not isinstance(name, str):
            raise InputError(f'{origin}: `extends` names one preset or one card, as in extends = "world".')
        if len(found) > limits.EXTENDED_CARDS:
            raise InputError(
                f"{origin}: `extends` goes round in a circle, or through more than {limits.EXTENDED_CARDS} cards."
            )
        try:
            content, path = read_content(name, folder / relative)
        except InputError as error:
            raise InputError(f"{origin}: `extends`: {error}") from None
        relative = path.parent if name in PRESETS else relative / Path(name).expanduser().parent
        origin = name if name in PRESETS else str(path)
        found.append((content, relative, origin))
    return found[::-1]


def laid_over(base: Content, own: Mapping[str, Any], folder: Path) -> Content:
    """`base`, and after its tables those of the card `own`, which lies in `folder`. Each of its other keys wins."""
    merged = dict(base)
    for key, value in own.items():
        if key == "data":
            merged[key] = base.get(key, []) + [_moved(entry, folder) for entry in value]
        elif isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = base[key] | value
        elif key not in (EXTENDS, WITHOUT):
            merged[key] = value
    return merged
