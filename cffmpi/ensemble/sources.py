"""A source of CFFs by its name."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from cffmpi.ensemble.ensemble import Ensemble
from cffmpi.ensemble.file import load
from cffmpi.errors import InputError, suggestion
from cffmpi.models.gepard_theories import PREFIX, gepard_model
from cffmpi.models.model import Model
from cffmpi.models.published import MODELS
from cffmpi.models.source import Source

SourceLike = Source | Callable[..., Any] | str | PathLike[str]
GPD_MODELS = ("gk16", "gk16-evolved", "gk16-shadow")


def open_source(source: SourceLike) -> Source:
    """Open anything that gives CFFs, by any name that a command takes.

    Parameters
    ----------
    source : str, path, callable, Ensemble or Model
        An ensemble file, a model's name such as `km09b`, `gk16` or `gepard:KM15`, or a function of (xB, t, Q2).

    Returns
    -------
    Ensemble or Model
        Both have `cffs` and `predict`.

    Examples
    --------
    >>> cffmpi.open_source("km09b").cffs(xB=[0.1, 0.2, 0.3], t=-0.2)["ImH"].shape
    (1, 3)
    """
    if isinstance(source, Source):
        return source
    if callable(source):
        return Model(source)
    name = str(source)
    if name in MODELS:
        return MODELS[name]
    if name.partition(":")[0] in GPD_MODELS:
        from cffmpi.models.gk_models import gk_model

        return gk_model(name)
    if name.startswith(PREFIX):
        return gepard_model(name.removeprefix(PREFIX))
    if not Path(name).expanduser().exists() and not Path(name).suffix:
        known = [*MODELS, *GPD_MODELS, PREFIX + "KM15"]
        raise InputError(f"{name} is neither an ensemble file nor a model. {suggestion(name, known)}")
    return load(name)


def open_sources(sources: Sequence[SourceLike]) -> dict[str, Source]:
    """Open several sources, and give each under its name. Those that share a name are numbered."""
    opened = list(map(open_source, sources))
    names = [source.name for source in opened]
    return {f"{name} ({i + 1})" if names.count(name) > 1 else name: opened[i] for i, name in enumerate(names)}


def open_model(model: SourceLike) -> Model:
    """As `open_source`, but an ensemble is refused, and so is a model without parameters."""
    source = open_source(model)
    if not isinstance(source, Model):
        raise InputError(
            f"{source.name} has no parameters to fit, and a parametric model is needed. "
            f"Choose from: {', '.join(MODELS)}."
        )
    return source


def gepard_theory(
    source: SourceLike, replica: int | None = None, *, formulas: str = "BM10ex", helicity_flip: bool = True
) -> Any:
    """Make an ensemble or a model a Gepard theory, whose CFFs and elastic form factors are the source's.

    Parameters
    ----------
    source : str, path, callable, Ensemble or Model
        As for `open_source`.
    replica : int, optional
        Which of the kept replicas, counted from 0; by default that with the least χ². The theory's attribute `replica`
        changes it later, and its `predict(pt, uncertainty=True)` gives the mean and σ over all.
    formulas : str
        Gepard's class for the cross section. Only `BM10ex` has no expansion in 1/Q, like cffmpi's own.
    helicity_flip : bool
        Gepard has no place for our 16 parts that flip the photon's helicity. So cffmpi adds their terms to its cross
        section, on unpolarised and longitudinally polarised targets. False leaves them out.

    Examples
    --------
    >>> theory = cffmpi.gepard_theory("km09b")
    >>> import gepard
    >>> round(theory.ImH(gepard.DataPoint(xB=0.2, t=-0.3, Q2=3.0)), 1)
    3.3
    """
    from cffmpi.models.gepard_adapter import as_gepard_theory

    opened = open_source(source)
    if replica is None:
        replica = opened.best_sample if isinstance(opened, Ensemble) else 0
    return as_gepard_theory(opened, replica, formulas, helicity_flip)
