"""What all parts of a scenario have in common."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

MAX_SECONDS = 1e9
# No number but 0 is smaller or larger than these, so that products and ratios stay finite.
TINY, HUGE = 1e-30, 1e30

Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
Decibels = Annotated[float, Field(ge=-200, le=200)]
Metres = Annotated[float, Field(ge=-1e8, le=1e8)]
Point = tuple[Metres, Metres]


def _read_percent(value: object) -> object:
    if isinstance(value, int | float) and 1 < value <= 100:
        raise ValueError(f"give a share from 0 to 1, such as {value / 100:g}")
    if isinstance(value, str) and value.endswith("%"):
        return float(value[:-1]) / 100
    return value


Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_read_percent)]


def without_empty(data: dict[str, Any], model: type[BaseModel]) -> dict[str, Any]:
    """`data` less keys such as `description:`, left blank where the default is empty."""
    blank = [key for key, value in data.items() if value is None and key in model.model_fields]
    empty = {key for key in blank if model.model_fields[key].default in ("", [], {})}
    return {key: value for key, value in data.items() if key not in empty}


def _check_size(key: str, value: Any) -> None:
    if isinstance(value, list | tuple):
        for item in value:
            _check_size(key, item)
    elif isinstance(value, int | float) and value and not TINY <= abs(value) <= HUGE:
        fault = "large" if abs(value) > 1 else "small"
        raise ValueError(f"'{key}' is too {fault}: numbers lie from {TINY:g} to {HUGE:g} in size")


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _read_plainly(cls, data: Any) -> Any:
        """pydantic would read `true` as the number 1, and refuse a blank `description:`."""
        for key, value in data.items() if isinstance(data, dict) else ():
            if isinstance(value, bool) and key in cls.model_fields:
                raise ValueError(f"'{key}' cannot be {str(value).lower()}")
        return without_empty(data, cls) if isinstance(data, dict) else data

    @model_validator(mode="after")
    def _refuse_extremes(self) -> Self:
        for key in self.model_fields_set:
            _check_size(key, getattr(self, key))
        return self


class Kind(Section):
    """One choice behind a seam. `home` names the class that is built from it, as `module:Class`.

    A scheme or policy that works on the packet radios names its class for them in `byte_home`.
    """

    home: ClassVar[str]
    byte_home: ClassVar[str] = ""
    example: ClassVar[dict[str, Any]] = {}  # the keys that it cannot do without
    example_symbols: ClassVar[int] = 0  # a scheme's fixed length, where the policy's is too short
    is_ideal: ClassVar[bool] = False  # no real device could do it, so its results are bounds


class Custom(Kind):
    """A class from a plugin."""

    name: str = Field(description="The class, in a module given with `--plugin`.")
    options: dict[str, Any] = Field({}, description="Keyword arguments for the class.")


def shorthand(default_kind: str | None = None) -> BeforeValidator:
    """Read a bare word as `{kind: word}`, and supply the kind where one is usual."""

    def expand(value: Any) -> Any:
        if isinstance(value, str):
            return {"kind": value.strip().lower()}
        return (
            {"kind": default_kind, **value} if default_kind and isinstance(value, dict) else value
        )

    return BeforeValidator(expand)


BY_KIND = Field(discriminator="kind")
