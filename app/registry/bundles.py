"""A model version as one file: a zip of its record and its files, which hold data and no code."""

import zipfile
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from app.core.context import Context
from app.core.errors import EXPECTED_ERRORS
from app.core.files.blobs import digest_of
from app.core.files.upload import Upload
from app.core.settings import MB
from app.jobs import service as jobs
from app.jobs.kinds import Finish, Work, job_kind
from app.registry import models
from emigauge.schemas.jobs import Job
from ml import disk
from ml.card import architecture_of
from ml.errors import InputError
from ml.family import Kind, Trained, family
from ml.readers.archive import is_zip, open_zip

_MANIFEST = "manifest.json"
_MAX_BYTES = 2048 * MB
_MAX_MANIFEST_BYTES = 32 * MB
_MAX_FILES = 100


class Manifest(BaseModel):
    format: Literal[1]
    kind: Kind
    seed: Annotated[int, Field(ge=0, lt=2**32)] | None
    trained: Trained
    sha256: dict[Annotated[str, Field(pattern=r"^\w[\w.-]{0,99}$")], str]


def export(ctx: Context, name: str, version_or_alias: str, folder: str) -> tuple[Path, str]:
    """The file, which it writes in `folder`, and the name to offer it under."""
    version = models.get_version(ctx, name, version_or_alias)
    paths = ctx.files.paths(version.id, verify=True)
    digests = {file: path.name for file, path in paths.items()}
    record = version.model_dump()
    manifest = Manifest.model_validate(
        {**record, "format": 1, "trained": record, "sha256": digests}
    )
    target = Path(folder, "bundle")
    with zipfile.ZipFile(target, "w") as bundle:
        bundle.writestr(_MANIFEST, manifest.model_dump_json(indent=2))
        for file, path in paths.items():
            bundle.write(path, f"files/{file}")
    return target, f"{name}-{version.version}.emigauge"


def start_import(ctx: Context, name: str, upload: Upload) -> Job:
    models.require_own_name(name)
    return jobs.submit(ctx, import_version, models.NamedModel(model=name), upload=upload)


# In a process of its own, so that a file that crashes a model library harms nothing else.
@job_kind("model.import", models.NamedModel, queue="training", max_failures=2)
def import_version(work: Work, params: models.NamedModel) -> Finish:
    name, manifest = params.model, _unpack(work.upload, work.scratch)
    model = {file: work.scratch / file for file in manifest.sha256}
    architecture_of(model, [manifest.trained.architecture])
    try:
        family(manifest.kind).load(model)
    except EXPECTED_ERRORS:
        raise
    except Exception as error:
        raise _not_a_bundle(f"its model does not load ({type(error).__name__})") from error
    stored = work.ctx.files.put_folder(work.scratch)
    return lambda connection: models.add_version(
        connection, name, manifest.kind, manifest.trained, stored, seed=manifest.seed
    )


def _unpack(path: Path, into: Path) -> Manifest:
    if not is_zip(path):
        raise _not_a_bundle("it is not a zip")
    with open_zip(path, max_bytes=_MAX_BYTES, max_members=_MAX_FILES) as bundle:
        try:
            with bundle.open(_MANIFEST) as text:
                manifest = Manifest.model_validate_json(text.read(_MAX_MANIFEST_BYTES))
            for file, digest in manifest.sha256.items():
                with bundle.open(f"files/{file}") as source, (into / file).open("wb") as target:
                    disk.copy(source, target)
                if digest_of(into / file) != digest:
                    raise _not_a_bundle(f"{file} was changed after the export")
        except KeyError as error:
            raise _not_a_bundle("a file is missing from it") from error
        except ValidationError as error:
            if error.errors()[0]["loc"] == ("format",):
                raise InputError(
                    "A newer emigauge exported this model. Upgrade this one."
                ) from error
            raise _not_a_bundle("its manifest cannot be read") from error
    return manifest


def _not_a_bundle(why: str) -> InputError:
    return InputError(
        f"This is not a sound model export: {why}. Export it again.", code="bad_model"
    )
