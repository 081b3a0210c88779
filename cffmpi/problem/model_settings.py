"""The [model] section of a run card."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from cffmpi import limits
from cffmpi.errors import suggestion
from cffmpi.measurements.entry import Section
from cffmpi.physics.cffs import PARTS, SUBTRACTION
from cffmpi.physics.form_factors import FormFactors

_CFF_KEYS = (
    *("cffs", "inputs", "dispersion", "pion_pole", "flavours", "scaling", "amplitude"),
    *("small_x_power", "t_slope", "endpoint_power", "evolution_power"),
)
_GPD_KEYS = (
    *("order", "nf", "input_Q2", "input_alpha_s", "scale_factor", "scale_variation"),
    *("power_corrections", "profile_terms"),
)


def _ascending(ends: list[float]) -> list[float]:
    if len(ends) != 2 or ends[0] > ends[1]:
        raise ValueError("a range is [lowest, highest]")
    return ends


def _each_once(names: list[str]) -> list[str]:
    if not names or len(set(names)) < len(names):
        raise ValueError("name at least one, and none twice")
    return names


def _known_cff(name: str) -> str:
    if name not in PARTS:
        raise ValueError(f"'{name}' is no CFF part. {suggestion(name, PARTS)}")
    return name


Power = Annotated[float, Field(ge=-20, le=20)]
Range = Power | Annotated[list[Power], AfterValidator(_ascending)]
Positive = Annotated[float, Field(gt=0, le=1e6)]
Output = Annotated[str, AfterValidator(lambda name: name if name == SUBTRACTION else _known_cff(name))]


class ModelSettings(Section):
    """The keys that say what is fitted: the networks, their prior, and for GPDs the order and scales of QCD.

    A key of the other `kind` is refused. One that is None, or a CFF that a table of values leaves out, takes its value
    from recipe.py.
    """

    kind: str = "cff"
    cffs: Annotated[list[Annotated[str, AfterValidator(_known_cff)]], AfterValidator(_each_once)] = Field(
        default=list(PARTS)
    )
    inputs: Annotated[list[Literal["xB", "t", "Q2"]], AfterValidator(_each_once)] = Field(default=["xB", "t", "Q2"])
    hidden: Annotated[list[Annotated[int, Field(ge=1, le=limits.WIDTH)]], Field(max_length=limits.LAYERS)] = Field(
        default=[24, 24]
    )
    dispersion: bool = False
    pion_pole: bool = False
    flavours: bool = False
    form_factors: FormFactors = "kelly"

    scaling: Literal["standard", "none"] = "standard"
    roughness: Positive = 1.0
    amplitude: Positive | dict[Output, Positive] | None = None
    small_x_power: Range | dict[Output, Range] | None = None
    t_slope: Range | dict[Output, Range] | None = None
    endpoint_power: Range | dict[Output, Range] | None = None
    evolution_power: Range | dict[Output, Range] | None = None

    order: Literal["LO", "NLO"] = "LO"
    nf: Literal[3, 4] = 4
    input_Q2: Annotated[float, Field(ge=1, le=100)] = 4.0
    input_alpha_s: Annotated[float, Field(ge=0.05, le=0.6)] = 0.3
    scale_factor: Annotated[float, Field(ge=0.25, le=4)] = 1.0
    scale_variation: Annotated[float, Field(ge=1, le=4)] = 1.0
    power_corrections: bool = True
    profile_terms: Annotated[int, Field(ge=1, le=8)] = 4

    @property
    def _foreign_keys(self) -> tuple[str, ...]:
        return {"cff": _GPD_KEYS, "gpd": _CFF_KEYS}.get(self.kind, ())

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        for key in self._foreign_keys:
            if key in self.model_fields_set:
                other = "gpd" if self.kind == "cff" else "cff"
                raise ValueError(f'`{key}` means nothing for kind = "{self.kind}". Remove it, or set kind = "{other}"')
        return self

    @model_serializer(mode="wrap")
    def _own_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if key not in self._foreign_keys}
