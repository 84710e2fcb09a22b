"""What a user can choose of MIMT-CNN. The defaults are the tuned preset."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from ml.family import Json
from ml.link.architecture import LinkTrainingSettings

Input = Literal["vpp", "stft", "ndc", "scatter"]
Backbone = Literal["inception", "alexnet", "googlenet", "vgg", "resnet"]
Kernel = Annotated[int, Field(ge=1, le=15)]
Filters = Annotated[int, Field(ge=1, le=64)]

PAPER: Json = {
    "batch_size": 5,
    "learning_rate": 6.1884e-6,
    "epochs": 20,
    "kernel_sizes": (9, 1, 4),
    "filter_counts": (4, 19, 18),
    "dense_size": 29,
    "extract_filters": (8, 8, 8, 3),
    "dense_pool": 1,
    "mix": False,
    "schedule": "halving",
    "weight_decay": 0.0,
    "augment": False,
    "upright": False,
    "constellation_scale": "peak",
    "image_size": 100,
    "snr_baseline": "row",
}


class MimtSettings(LinkTrainingSettings):
    preset: Literal["tuned", "paper"] = Field("tuned", description="Fills in what is not given.")
    inputs: tuple[Input, ...] = Field(
        ("vpp", "stft", "ndc"),
        min_length=1,
        description="Telemetry bars, spectrogram, density constellation, scatter constellation.",
    )
    backbone: Backbone = Field("inception", description="The block that follows extraction.")

    batch_size: int = Field(16, ge=2, le=256)
    learning_rate: float = Field(3e-3, gt=0, le=0.1, description="Adam's, at its highest.")
    epochs: int = Field(50, ge=1, le=1000)
    kernel_sizes: tuple[Kernel, Kernel, Kernel] = Field((5, 1, 3), description="Per parallel path.")
    filter_counts: tuple[Filters, Filters, Filters] = Field((8, 8, 8), description="Likewise.")
    dense_size: int = Field(48, ge=2, le=256)

    extract_filters: tuple[Filters, Filters, Filters, Filters] = Field(
        (8, 8, 8, 8), description="Of the four convolutions that each input begins with."
    )
    dense_pool: int = Field(2, ge=1, le=4, description="Average pooling before the dense layer.")
    mix: bool = Field(True, description="A hidden layer after the inputs' vectors are added.")
    schedule: Literal["one-cycle", "halving"] = "one-cycle"
    weight_decay: float = Field(0.05, ge=0, le=1)
    augment: bool = Field(True, description="Turn, mirror, reverse and shift training captures.")
    margin_weight: float = Field(0.1, gt=0, le=10, description="Of the margin's loss.")

    window_samples: int = Field(
        4096, ge=512, le=65536, description="Shortened where the campaign's captures are shorter."
    )
    image_size: int = Field(68, ge=32, le=128, description="Pixels a side.")
    snr_baseline: Literal["campaign", "row"] = Field(
        "campaign", description="The SNR bar starts at the campaign's best SNR, or at the row's."
    )
    upright: bool = Field(True, description="Turn constellations so their long axis is level.")
    constellation_scale: Literal["rms", "peak"] = Field(
        "rms", description="The picture's edge is at 2.5 times the RMS, or at the furthest point."
    )

    @model_validator(mode="before")
    @classmethod
    def _fill_preset(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("preset") == "paper":
            return PAPER | given
        return given

    @field_validator("inputs")
    @classmethod
    def _each_once(cls, inputs: tuple[Input, ...]) -> tuple[Input, ...]:
        return tuple(dict.fromkeys(inputs))
