"""What all parts of a scenario have in common."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

MAX_SECONDS = 1e9

Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
Decibels = Annotated[float, Field(ge=-200, le=200)]
Metres = Annotated[float, Field(ge=-1e8, le=1e8)]
Point = tuple[Metres, Metres]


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
    def _refuse_truth_values(cls, data: Any) -> Any:
        """pydantic would read `true` as the number 1."""
        for key, value in data.items() if isinstance(data, dict) else ():
            if isinstance(value, bool) and key in cls.model_fields:
                raise ValueError(f"'{key}' cannot be {str(value).lower()}")
        return data


class Custom(Section):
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
