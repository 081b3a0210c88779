"""Results appear whole or not at all, and none is replaced unless that was asked for."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from cffmpi.errors import CffmpiError, InputError

OVERWRITE_CURE = "Choose another output with -o, or pass --overwrite to replace it."


def followed(output: str | PathLike[str]) -> Path:
    """A link to a scratch disk stays a link."""
    path = Path(output).expanduser()
    return path.resolve() if os.path.islink(path) or not path.name else path  # noqa: PTH114  # never raises


def holds_something(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def check_free(path: Path, overwrite: bool) -> None:
    """Before any work is done."""
    if path.is_dir() or not os.access(path.parent, os.W_OK) or not path.parent.is_dir():
        cause = "it is a folder" if path.is_dir() else "its folder is missing or read-only"
        raise InputError(f"Cannot write {path}: {cause}. Choose another output with -o.")
    if holds_something(path) and not overwrite:
        raise InputError(f"{path} already exists. {OVERWRITE_CURE}")


@contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[Any]:
    """A binary stream that becomes `path` by one rename. Appending in place would not survive a kill."""
    temporary = (scratch or path.parent) / f".{uuid.uuid4().hex}.tmp"
    try:
        with temporary.open("w+b") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(path)
    except OSError as error:
        raise CffmpiError(f"Cannot write {path}: {error.strerror or error}. What was saved before is whole.") from None
    finally:
        temporary.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        path.write_bytes(content)
        return
    with replacing(followed(path)) as stream:
        stream.write(content)


def as_json(content: Any) -> str:
    """Strict JSON, in which a number that is not finite is null."""
    loose = json.dumps(content, default=lambda value: value.tolist())
    return json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=2, ensure_ascii=False) + "\n"
