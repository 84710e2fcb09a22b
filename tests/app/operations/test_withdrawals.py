"""A restore brings back data, but nothing that was withdrawn."""

import pytest

from app.core.context import Context
from app.core.errors import UnauthenticatedError
from app.core.keys import service as keys
from app.core.settings import ServiceSettings
from app.jobs import service as jobs
from app.operations import backups
from app.operations.startup import prepare
from app.registry import promotions
from app.webhooks import service as webhooks
from emigauge.schemas.common import Paging
from emigauge.schemas.keys import NewApiKey
from emigauge.schemas.lifecycle import NewPromotion
from emigauge.schemas.webhooks import NewWebhook
from tests.app.registry.test_promotions import add_version


def new_key(ctx, name):
    return keys.create_key(ctx, NewApiKey(name=name, scopes=["read"]))


def new_webhook(ctx):
    ctx.settings.webhook_hosts = ["127.0.0.1"]
    return webhooks.create(ctx, NewWebhook(url="http://127.0.0.1/never-called")).id


@pytest.fixture
def backup(ctx, tmp_path):
    def make(name="backup.tar"):
        backups.back_up(ctx, tmp_path / name)
        return tmp_path / name

    return make


def test_a_revoked_key_stays_revoked_with_its_sessions_and_tickets(ctx, backup):
    kept, leaked = new_key(ctx, "kept"), new_key(ctx, "leaked")
    caller, session = keys.sign_in(ctx, leaked.key)
    ticket, (_, signed_out) = keys.issue_ticket(ctx, caller), keys.sign_in(ctx, kept.key)
    saved = backup()
    keys.revoke_key(ctx, leaked.id)
    keys.sign_out(ctx, signed_out)
    backups.restore(ctx, saved, replace=True)
    assert keys.by_key(ctx, kept.key).name == "kept"
    for admit, secret in [
        (keys.by_key, leaked.key),
        (keys.by_session, session),
        (keys.by_session, signed_out),
        (keys.sign_in, ticket),
    ]:
        with pytest.raises(UnauthenticatedError):
            admit(ctx, secret)


def test_a_revocation_outlasts_a_backup_that_is_older_than_the_key(ctx, backup):
    older = backup("older.tar")
    leaked = new_key(ctx, "leaked")
    newer = backup("newer.tar")
    keys.revoke_key(ctx, leaked.id)
    for saved in (older, newer):
        backups.restore(ctx, saved, replace=True)
    with pytest.raises(UnauthenticatedError):
        keys.by_key(ctx, leaked.key)


def test_a_deleted_webhook_stays_deleted_even_where_nothing_else_is_stored(ctx, backup):
    deleted = new_webhook(ctx)
    saved = backup()
    webhooks.delete(ctx, deleted)
    (note,) = backups.restore(ctx, saved, replace=False)
    assert deleted in note
    assert webhooks.find(ctx, Paging()).items == []


def test_only_news_that_is_still_unsent_is_sent_after_a_restore(ctx, backup):
    webhook_id = new_webhook(ctx)
    with ctx.db.write() as connection:
        webhooks.announce(connection, "link.threat_changed", [{}, {}])
    saved = backup()
    unsent, sent = webhooks.find_deliveries(ctx, webhook_id, Paging()).items
    with ctx.db.write() as connection:
        delivered = webhooks.deliveries.update().values(state="delivered", due_at=None)
        connection.execute(delivered.filter_by(id=sent.id))
    backups.restore(ctx, saved, replace=True)
    assert webhooks.find_deliveries(ctx, webhook_id, Paging()).items == [unsent]


def test_a_cancelled_job_stays_cancelled_and_no_version_number_is_used_twice(ctx, backup):
    assert [add_version(ctx)["version"] for _ in range(2)] == [1, 2]
    job = promotions.start(ctx, "m", NewPromotion(version=2, force=True), "me")
    saved = backup()
    jobs.cancel(ctx, job.id)
    add_version(ctx)
    backups.restore(ctx, saved, replace=True)
    assert jobs.get(ctx, job.id).state == "cancelled"
    assert add_version(ctx)["version"] == 4


def test_another_service_takes_every_key_and_webhook_and_names_them(ctx, backup, tmp_path):
    key, webhook_id = new_key(ctx, "station"), new_webhook(ctx)
    prepare(other := Context(ServiceSettings(data_dir=tmp_path / "other")))
    about_keys, about_webhooks = backups.restore(other, backup(), replace=True)
    assert "station" in about_keys
    assert webhook_id in about_webhooks
    assert keys.by_key(other, key.key).name == "station"
    assert [webhook.id for webhook in webhooks.find(other, Paging()).items] == [webhook_id]
