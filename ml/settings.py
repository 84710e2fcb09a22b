"""How every family checks the architecture and the settings that a user asks for."""

from collections.abc import Collection
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ml.errors import InputError
from ml.family import Json

_FAULTS_NAMED = 10


class TrainingSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, given: Json) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults: dict[str | int, str] = {}
            for fault in error.errors()[:_FAULTS_NAMED]:
                # A setting of several possible types fails once for each, and the first says most.
                faults.setdefault(next(iter(fault["loc"]), "settings"), fault["msg"])
            listed = "; ".join(f"{name}: {cause}" for name, cause in faults.items())
            raise InputError(
                f"These settings cannot be used: {listed}. "
                f"The settings are {', '.join(cls.model_fields)}.",
                code="invalid_settings",
            ) from None


def check_architecture(name: str | None, known: Collection[str], data: str) -> None:
    """`data` says in words what the family learns from."""
    if name is not None and name not in known:
        raise InputError(
            f"There is no architecture {name!r} for {data}. Choose {' or '.join(known)}, "
            "or leave it out.",
            code="unknown_architecture",
        )
