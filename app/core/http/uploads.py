"""Receives an upload, as the raw body or as the multipart part `file`, in bounded memory."""

import hashlib
import zipfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path, PureWindowsPath
from typing import Annotated

from fastapi import Depends, Request
from starlette.datastructures import UploadFile
from starlette.types import Message

from app.core.context import Context
from app.core.files.blobs import digest_of
from app.core.files.upload import Upload
from app.core.http.admission import SMALL_UPLOAD_BYTES
from app.core.ids import new_id
from app.core.priority import in_thread
from ml import disk
from ml.errors import InputError

_CHUNK_BYTES = 1024 * 1024


@asynccontextmanager
async def received(request: Request, filename: str | None) -> AsyncIterator[Upload | None]:
    """None where the body is empty."""
    ctx: Context = request.app.state.ctx
    is_form = request.headers.get("content-type", "").lower().startswith("multipart/form-data")
    if not is_form and 0 < int(request.headers.get("content-length", 0)) <= SMALL_UPLOAD_BYTES:
        yield Upload.of(await request.body(), filename)
        return
    spool = ctx.scratch.path / new_id()
    try:
        if is_form:
            yield await _from_form(ctx, request, filename, spool)
        else:
            yield await _from_chunks(ctx, request.stream(), filename, spool)
    finally:
        if spool.exists():
            await in_thread(spool.unlink)  # gigabytes take a while


async def _from_form(
    ctx: Context, request: Request, filename: str | None, spool: Path
) -> Upload | None:
    async def receive() -> Message:
        """The parser spools the parts to disk, and the body need not say how long it is."""
        message = await request.receive()
        ctx.require_space(len(message.get("body", b"")))
        return message

    async with Request(request.scope, receive).form(max_files=2, max_fields=32) as form:
        if others := sorted(set(form) - {"file", "meta"}):
            raise InputError(
                f"The form has a part named {others[0]!r}. Name the upload's part `file`, "
                "and put options in the query."
            )
        parts = [part for _, part in form.multi_items() if isinstance(part, UploadFile)]
        if not parts and any(form.getlist("file")):
            raise InputError("The part `file` has no file name. With curl, use -F file=@PATH.")
        if len(parts) > 1:
            return await in_thread(_zipped, parts, spool)
        if not parts:
            return None

        async def chunks() -> AsyncIterator[bytes]:
            while chunk := await parts[0].read(_CHUNK_BYTES):
                yield chunk

        return await _from_chunks(ctx, chunks(), filename or _name_of(parts[0]), spool)


def _name_of(part: UploadFile) -> str:
    return PureWindowsPath(part.filename or "").name.replace("\0", "")[-255:] or "upload"


def _zipped(parts: list[UploadFile], spool: Path) -> Upload:
    """The two files of a SigMF pair travel on as one."""
    with zipfile.ZipFile(spool, "w") as archive:
        for part in parts:
            with archive.open(zipfile.ZipInfo(_name_of(part)), "w", force_zip64=True) as member:
                disk.copy(part.file, member)
    name = f"{Path(_name_of(parts[0])).stem}.zip"
    return Upload(spool, digest_of(spool), spool.stat().st_size, name)


async def _from_chunks(
    ctx: Context, chunks: AsyncIterator[bytes], filename: str | None, spool: Path
) -> Upload | None:
    held, digest, size_bytes = bytearray(), hashlib.sha256(), 0

    def flush() -> None:
        ctx.require_space(len(held))
        digest.update(held)
        with spool.open("ab") as file:
            file.write(held)
        held.clear()

    async for chunk in chunks:
        held.extend(chunk)
        size_bytes += len(chunk)
        if len(held) >= _CHUNK_BYTES:
            await in_thread(flush)
    if size_bytes <= SMALL_UPLOAD_BYTES:
        return Upload.of(bytes(held), filename) if held else None
    await in_thread(flush)
    return Upload(spool, digest.hexdigest(), size_bytes, filename)


async def _maybe(request: Request) -> AsyncIterator[Upload | None]:
    async with received(request, request.query_params.get("filename")) as upload:
        yield upload


MaybeUploaded = Annotated[Upload | None, Depends(_maybe)]


async def _required(upload: MaybeUploaded) -> Upload:
    if upload is None:
        raise InputError(
            "The upload is empty or missing. Send the file as the body, or as the part `file`.",
            code="empty",
        )
    return upload


Uploaded = Annotated[Upload, Depends(_required)]
