import pytest

from app.core.errors import DamagedFileError, UnavailableError
from app.core.files import store as files


def put(ctx, content):
    path = ctx.scratch.path / "file"
    path.write_bytes(content)
    return ctx.files.put(path)


def is_there(ctx, stored):
    ctx.files.collect_garbage()
    return (ctx.settings.data_dir / "files" / stored.digest).exists()


def own(ctx, owner_id, stored):
    with ctx.db.write() as connection:
        files.attach(connection, {owner_id: {"name": stored}})


def release(ctx, owner_id):
    with ctx.db.write() as connection:
        files.release(connection, [owner_id])


def test_content_goes_with_its_last_owner(ctx):
    own(ctx, "a", stored := put(ctx, b"shared"))
    own(ctx, "b", put(ctx, b"shared"))
    release(ctx, "a")
    assert is_there(ctx, stored)
    release(ctx, "b")
    assert not is_there(ctx, stored)


def test_content_on_its_way_in_survives_the_end_of_an_older_copy(ctx):
    own(ctx, "old", put(ctx, b"same"))
    incoming = put(ctx, b"same")
    release(ctx, "old")
    assert is_there(ctx, incoming)


def test_nothing_goes_during_a_backup(ctx):
    own(ctx, "a", stored := put(ctx, b"kept"))
    with ctx.files.kept():
        release(ctx, "a")
        assert is_there(ctx, stored)
    assert not is_there(ctx, stored)


def test_damage_is_found_and_the_same_content_mends_it(ctx):
    own(ctx, "a", put(ctx, b"weights"))
    ctx.files.path("a", "name").write_bytes(b"weighs")
    with pytest.raises(DamagedFileError):
        ctx.files.paths("a", verify=True)
    put(ctx, b"weights")
    assert ctx.files.paths("a", verify=True)["name"].read_bytes() == b"weights"


def test_content_whose_pin_ran_out_gets_no_owner(ctx):
    stored = put(ctx, b"slow")
    with ctx.db.write() as connection:
        files.abandon(connection, [stored])
    assert not is_there(ctx, stored)
    with pytest.raises(UnavailableError):
        own(ctx, "a", stored)
