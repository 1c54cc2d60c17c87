"""Policies, which choose a frame's length, and schemes, which turn an image into symbols."""

from collections.abc import Collection
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from shared.config.schema.base import BY_KIND, Custom, Kind, shorthand

# The keys that make up a target: its level, and the classes that count.
_LEVEL, _CLASSES = ("target_accuracy", "target_psnr_db"), ("target_class", "class_weights")
TARGETS = _LEVEL + _CLASSES
USUAL_PSNR_DB = 25.0


def inherited_targets(given: Collection[str]) -> list[str]:
    """The keys that a policy takes from the one that it replaces, if it gives these itself."""
    return [key for keys in (_LEVEL, _CLASSES) if set(keys).isdisjoint(given) for key in keys]


class _Policy(Kind):
    # Whether it may stop within a frame, and whether it goes by the scheme's accuracy table.
    pauses: ClassVar[bool] = False
    must_pause: ClassVar[bool] = False
    reads_table: ClassVar[bool] = True
    # Whether its length changes from frame to frame, and whether it keeps a medium's budget.
    varies: ClassVar[bool] = True
    keeps_budget: ClassVar[bool] = False
    mixes_lengths: ClassVar[bool] = False  # whether a plan of its names a mix of two
    # Whether it goes by each frame's own forecasts, so that a length may be a mean airtime.
    forecasts: ClassVar[bool] = False
    # Whether it would steer by plain accuracy, though its target weighed the classes.
    ignores_weights: ClassVar[bool] = False

    target_accuracy: float = Field(
        0.9, gt=0, le=1, description="Over all the frames due from a node."
    )

    target_psnr_db: float | None = Field(
        None,
        gt=0,
        le=58,
        description="The mean PSNR, as the target in place of accuracy. "
        f"For a model with no classes it is {USUAL_PSNR_DB:g} by default.",
    )
    target_class: str | None = Field(None, description="Makes the target this class's recall.")
    class_weights: dict[str, Annotated[float, Field(ge=0, le=1e6)]] = Field(
        {}, description="`{class: weight, ...}` of frames in the target. Other classes weigh 1."
    )

    @field_validator("target_accuracy", mode="before")
    @classmethod
    def _read_percent(cls, value: object) -> object:
        if isinstance(value, int | float) and 1 < value <= 100:
            raise ValueError(f"give a share from 0 to 1, such as {value / 100:g}")
        if isinstance(value, str) and value.endswith("%"):
            return float(value[:-1]) / 100
        return value

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.target_class is not None and self.class_weights:
            raise ValueError("give target_class or class_weights, and not both")
        if self.target_psnr_db and self.weights:
            raise ValueError("a target of PSNR cannot name classes")
        return self

    @property
    def weights(self) -> dict[str, float]:
        """Of the classes that the target names. It is empty for plain accuracy."""
        return self.class_weights if self.target_class is None else {self.target_class: 1.0}

    @property
    def other_weight(self) -> float:
        """Of each class that the target does not name."""
        return float(self.target_class is None)

    @property
    def measure(self) -> str:
        """What `target_accuracy` is a level of, in words."""
        if self.target_class is not None:
            return f"recall of {self.target_class}"
        return "weighted accuracy" if self.class_weights else "accuracy"

    @property
    def is_only_a_target(self) -> bool:
        """Whether it asks for nothing that a scheme which sizes its own frames would ignore."""
        return self.model_dump(exclude={*TARGETS}) == Pssg().model_dump(exclude={*TARGETS})

    @property
    def goes_by_image(self) -> bool:
        """Whether it chooses for each frame, by that frame's forecasts."""
        return self.forecasts and not self.holds(pays=False)

    def psnr_target_db(self, labelled: bool) -> float | None:
        """None if accuracy is the target, which it can be only for a model with classes."""
        return self.target_psnr_db or (None if labelled else USUAL_PSNR_DB)

    def edge_half(self) -> str | Custom:
        """The class that answers its pauses, as `module:Class` or from a plugin."""
        return "edge_receiver.policies:EdgePolicy"

    def holds(self, pays: bool) -> bool:
        """Whether it announces a plan of lengths and holds to it, given whether that pays."""
        return False

    def reports_wanted(self) -> Literal["none", "losses", "snr"]:
        """What the edge must tell it of its earlier frames."""
        return "none"


class _Planning(_Policy):
    replan: Literal["auto", "always", "rarely"] = Field(
        "auto",
        description="Choose for every frame, or announce a plan and hold to it. By default, "
        "whichever suits the link and the medium.",
    )

    def holds(self, pays: bool) -> bool:
        pays &= not self.weights  # a plan cannot give one class longer frames than another
        return self.replan == "rarely" or (self.replan == "auto" and (pays or self.must_pause))


class _Aiming(_Planning):
    margin: float | None = Field(
        None,
        ge=0,
        le=0.5,
        description="Added to the target, in its unit. By default, 3/4 of the calibration's "
        "standard error.",
    )


class Pssg(_Aiming):
    """Holds the target with the fewest symbols, image by image, allowing for a stale estimate."""

    home = "sensor_node.pssg:Pssg"
    byte_home = "sensor_node.picking:Cheapest"
    keeps_budget = mixes_lengths = forecasts = True
    kind: Literal["pssg"] = "pssg"
    cost: Literal["airtime", "energy"] = Field(
        "airtime", description="What it saves on a packet radio. On `analog` it saves symbols."
    )

    def reports_wanted(self) -> Literal["none", "losses", "snr"]:
        return "losses"


class Incremental(_Aiming):
    """Sends a short prefix, and more for as long as the edge asks."""

    home = "sensor_node.policies:Incremental"
    pauses = must_pause = ignores_weights = True
    kind: Literal["incremental"] = "incremental"
    step_db: float = Field(
        -3.0, ge=-30, le=30, description="The least SNR times symbols that one round should bring."
    )

    def edge_half(self) -> str | Custom:
        return "edge_receiver.policies:Stopper"


class TableLookup(_Planning):
    """The paper's eq. 9: the shortest length whose tabled accuracy meets the target."""

    home = "sensor_node.policies:TableLookup"
    ignores_weights = True
    kind: Literal["table"] = "table"
    margin_db: float = Field(0.0, ge=-30, le=50, description="Taken off the SNR estimate first.")


class Fixed(_Policy):
    """One length for every frame. The target is only reported on."""

    home = "sensor_node.policies:Fixed"
    byte_home = "sensor_node.picking:Always"
    example: ClassVar = {"symbols": 16}
    reads_table = varies = False
    kind: Literal["fixed"] = "fixed"
    symbols: int | None = Field(None, ge=1, description="One of the model's lengths.")
    cr: float | None = Field(
        None, gt=0, le=1, description="Or a compression rate, rounded up to one."
    )
    entry: str | None = Field(
        None, description="Or, on a packet radio, what the scheme is to send."
    )

    @model_validator(mode="after")
    def _check_length(self) -> Self:
        if [self.symbols, self.cr, self.entry].count(None) != 2:
            raise ValueError("give either symbols or cr, or on a packet radio an entry")
        return self


class CustomPolicy(Custom, _Planning):
    """Your own `sensor_node.policies.Policy`."""

    pauses = keeps_budget = True
    reads_table = False
    kind: Literal["custom"] = "custom"
    replan: Literal["auto", "always", "rarely"] = Field(
        "always", description="As for `pssg`. With a plan, `choose` is called only to renew it."
    )
    reports: Literal["none", "losses", "snr"] = Field(
        "snr", description="What `grant.reports` tells of earlier frames. Each word is paid for."
    )
    edge: Custom | None = Field(
        None, description="Your own `edge_receiver.policies.EdgePolicy`, to answer at its pauses."
    )

    def edge_half(self) -> str | Custom:
        return self.edge or super().edge_half()

    def reports_wanted(self) -> Literal["none", "losses", "snr"]:
        return self.reports


PolicySpec = Annotated[
    Pssg | Incremental | TableLookup | Fixed | CustomPolicy, BY_KIND, shorthand("pssg")
]


class Semantic(Kind):
    """The model's learned code."""

    home = "shared.schemes.semantic:Semantic"
    kind: Literal["semantic"] = "semantic"


class Label(Kind):
    """Classifies on the sensor, and sends the label in an optimised spherical code."""

    home = "shared.schemes.label:Label"
    byte_home = "shared.schemes.plain_bytes:Label"
    kind: Literal["label"] = "label"


LdpcDecoder = Annotated[
    Literal["curves", "real"],
    Field(
        description="`real` decodes every block. `curves` were measured with it, and are faster."
    ),
]


class Jpeg(Kind):
    """The paper's baseline: JPEG, rate-2/3 LDPC and 16-QAM. It takes only the policy's target."""

    home = "shared.schemes.digital:Jpeg"
    byte_home = "shared.schemes.plain_bytes:Jpeg"
    kind: Literal["jpeg"] = "jpeg"
    quality: int = Field(75, ge=1, le=100, description="As in libjpeg.")
    decoder: LdpcDecoder = "curves"


class _Webp(Kind):
    home = "shared.schemes.digital:Webp"
    example_symbols = 512
    quality: int = Field(90, ge=0, le=100, description="The highest quality that it uses.")
    least_scale: float = Field(
        0.125, gt=0, le=1, description="The share of its side to which it may shrink a picture."
    )
    max_symbols: int = Field(
        8192, ge=1, le=2**17, description="The longest attempt, unless `fixed` gives the length."
    )
    attempts: int = Field(
        4, ge=1, le=8, description="Sent until one decodes, and combined. `fixed` allows one."
    )
    margin_db: float = Field(
        0.0, ge=-30, le=50, description="Taken off the SNR before a code is chosen."
    )


class Webp(_Webp):
    """WebP over LDPC and QAM, all to suit the link. It takes `fixed`, or only a target."""

    byte_home = "shared.schemes.plain_bytes:Webp"
    kind: Literal["webp"] = "webp"
    max_bytes: int | None = Field(
        None,
        ge=16,
        description="On a packet radio, quality and scale fall until the picture fits this. "
        "`max_symbols`, `attempts`, `margin_db` and `decoder` are for `analog`.",
    )
    decoder: LdpcDecoder = "curves"


class Capacity(_Webp):
    """`webp` with a code at Shannon's capacity and no pilots: a bound on any channel code."""

    is_ideal = True
    kind: Literal["capacity"] = "capacity"
    decoder: ClassVar[Literal["capacity"]] = "capacity"


class LabelOrFile(Kind):
    """What the schemes share that send a label, or with it a file over LDPC."""

    attempts: int = Field(8, ge=1, le=8, description="Sent until one decodes, and combined.")
    margin_db: float = Field(
        0.0, ge=-30, le=50, description="Taken off the SNR before a code is chosen."
    )
    decoder: LdpcDecoder = "curves"


class LabelOrWebp(LabelOrFile):
    """With a split model: the label, and a WebP picture too where the policy finds that it pays."""

    home = "shared.schemes.label_or_webp:LabelOrWebp"
    byte_home = "shared.schemes.split_bytes:LabelOrWebp"
    kind: Literal["label_or_webp"] = "label_or_webp"


class LabelOrBytes(LabelOrFile):
    """As `label_or_webp`, with the model's features as bytes in place of WebP. For weak links."""

    home = "shared.schemes.split_bytes:LabelOrBytes"
    kind: Literal["label_or_bytes"] = "label_or_bytes"


class LabelAndDoubt(Kind):
    """With `fusion`: a camera's own class, and how sure it is of that."""

    home = byte_home = "shared.schemes.fused:Fused"
    kind: Literal["label_and_doubt"] = "label_and_doubt"


class CustomScheme(Custom):
    """Your own `shared.schemes.base.Scheme`."""

    kind: Literal["custom"] = "custom"


SchemeSpec = Annotated[
    Semantic
    | Label
    | Jpeg
    | Webp
    | Capacity
    | LabelOrWebp
    | LabelOrBytes
    | LabelAndDoubt
    | CustomScheme,
    BY_KIND,
    shorthand(),
]
