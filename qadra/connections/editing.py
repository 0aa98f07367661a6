"""Adding, changing, removing and testing a connection of any kind, for the command, the admin and the API.

A kind may use the network to prepare a connection, which no transaction may wait for. So an edit is first drafted, and
then committed if nobody else has changed the connection meanwhile.
"""

import dataclasses
import json
import logging
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from qadra.connections import access, http_kind, kinds, options, store, urls
from qadra.connections.client import ConnectionClient
from qadra.connections.schemas import ConnectionChanges, ConnectionTestResult, NewConnection
from qadra.connections.secrets import PATH, Credentials, OAuthClient
from qadra.core import audit, db, eventloop
from qadra.core.actors import ADMIN, Actor
from qadra.core.encryption import UnreadableSecret
from qadra.core.errors import Conflict, Forbidden, Invalid, QadraError
from qadra.core.models import Connection
from qadra.core.schemas import parse

log = logging.getLogger(__name__)

TEST_SECONDS = 60
MAX_OPTIONS_BYTES = 1_000_000

_COLUMNS = ("roles", "tables", "rate", "trusted_source")


class TestFailed(QadraError):
    code = "connection_failed"
    status = 502


@dataclass(frozen=True, kw_only=True)
class Draft:
    """An edit that has been checked and prepared, and is not saved yet."""

    connection: Connection
    before: Connection | None
    """The connection that had its name when the draft was made."""
    finish: Callable[[Connection], object] | None
    """Stores what the kind's `prepare` has read."""
    unstored: list[str]
    """The options that were given only to `prepare`."""
    notes: tuple[str, ...] = ()
    """What it drops that whoever asked for it may not expect."""


@dataclass(frozen=True, kw_only=True)
class Kept:
    """What a change of URL leaves of a stored connection."""

    url: str
    credentials: Credentials
    """Those that were stored, or none if the origin is a new one."""
    is_trusted: bool
    has_moved: bool = False


def add(actor: Actor, new: NewConnection, *, replace: bool = False) -> Connection:
    return commit(actor, draft_new(actor, new, replace=replace))


def change(actor: Actor, name: str, changes: ConnectionChanges) -> Connection:
    return commit(actor, draft_change(actor, name, changes))


def remove(actor: Actor, name: str) -> None:
    with db.writing():
        access.locked_tenant(actor)
        access.editable(actor, name).delete()


def test(actor: Actor, name: str) -> ConnectionTestResult:
    """Try a connection in the way of its kind, which changes nothing. Call this outside any transaction."""
    actor.require(ADMIN, to="test a connection")
    connection = store.named(actor.tenant.pk, name)
    if not access.may_edit(actor, connection):
        access.require_usable(actor, connection)
    if (try_out := kinds.of(connection).test) is None:
        raise Invalid(f'a connection of the kind "{connection.kind}" has no test')
    client = ConnectionClient(connection)

    async def run() -> str:
        return await try_out(client)

    db.release()
    began, call = time.monotonic(), eventloop.submit(run())
    try:
        found = call.result(TEST_SECONDS)
    except TimeoutError:
        queued = f", or its rate of {connection.rate} left no turn for the test" if connection.rate else ""
        raise TestFailed(f'the connection "{name}" did not answer in time{queued}') from None
    except Exception as error:
        raise TestFailed(f'the test of "{name}" failed: {_cause(client, error)}') from None
    finally:
        call.cancel()
    return ConnectionTestResult(reply=client.scrub(found)[:1000], seconds=round(time.monotonic() - began, 2))


def draft_new(actor: Actor, new: NewConnection, *, replace: bool = False) -> Draft:
    """Check and prepare a connection to add. Call this outside any transaction."""
    before = access.require_room(actor, new.name, new.kind, replace=replace)
    kind = kinds.for_url(new.url, new.kind)
    values = {name: getattr(new, name) for name in ("url", "headers", "plain", *_COLUMNS)}
    oauth = OAuthClient(**dict(new.oauth)) if new.oauth else None
    draft = _draft(actor, new.name, kind, before, new.options, oauth=oauth, is_trusted=actor.is_superuser, **values)
    if before and before.kind != kind.name:
        note = (
            f'its kind is now "{kind.name}"; the one of the kind "{before.kind}" is removed, with what depended on it'
        )
        return dataclasses.replace(draft, notes=(note,))
    if before and http_kind.approves_writes(before) and not http_kind.approves_writes(draft.connection):
        return dataclasses.replace(draft, notes=("its writes no longer need approval; --approve-writes keeps that",))
    return draft


def draft_change(actor: Actor, name: str, changes: ConnectionChanges, *, is_review: bool = False) -> Draft:
    """Check and prepare a change. With `is_review`, the parts that were only guessed to be plain are declared so."""
    before, given = access.editable(actor, name), changes.model_fields_set
    kind = kinds.named(before.kind)
    kept = kept_of(actor, before, changes.url)
    headers = changes.headers if "headers" in given else kept.credentials.headers
    oauth = _changed_oauth(kept.credentials.oauth, changes)
    plain = _changed_plain(actor, before, changes, Credentials(url=kept.url, headers=headers), is_review=is_review)
    values = {column: getattr(changes if column in given else before, column) for column in _COLUMNS}
    if kept.has_moved and "trusted_source" not in given:  # it was the old service that was trusted
        values["trusted_source"] = False
    known = {option.name for option in options.of(kind)}
    chosen = {key: value for key, value in (before.options or {}).items() if key in known} | changes.options
    is_trusted = kept.is_trusted and (before.is_trusted or not _keeps_an_address(before, oauth, chosen))
    values |= {"url": kept.url, "headers": headers, "plain": plain, "oauth": oauth, "is_trusted": is_trusted}
    draft = _draft(actor, name, kind, before, chosen, **values)
    return dataclasses.replace(draft, notes=_dropped(before, draft.connection, changes))


def commit(actor: Actor, draft: Draft) -> Connection:
    connection = draft.connection
    with db.writing():
        access.locked_tenant(actor)
        stored = access.require_room(actor, connection.name, connection.kind, replace=draft.before is not None)
        if _version(stored) != _version(draft.before):
            raise Conflict(f'someone else has just changed the connection "{connection}"; look at it, and try again')
        if stored and stored.pk != connection.pk:
            stored.delete()
        elif stored and draft.unstored:
            audit.record(actor, audit.Action.CHANGED, "connection", stored, **dict.fromkeys(draft.unstored, "replaced"))
        store.write(connection)
        if draft.finish:
            draft.finish(connection)
    store.saved.send(Connection, connection=connection)
    return connection


def kept_of(actor: Actor, connection: Connection, url: str) -> Kept:
    """Return what stays when a connection is given this URL, or none. Only a new origin changes who vouches for it."""
    if url:
        url = store.checked_url(kinds.of(connection), url, is_trusted=actor.is_superuser)
    try:
        stored = store.credentials(connection)
        if not url or urls.same_service(url, stored.url):
            return Kept(url=url or stored.url, credentials=stored, is_trusted=connection.is_trusted)
    except UnreadableSecret:
        if not url:
            raise
    return Kept(url=url, credentials=Credentials(url=url, headers={}), is_trusted=actor.is_superuser, has_moved=True)


def _draft(
    actor: Actor,
    name: str,
    kind: kinds.ConnectionKind,
    before: Connection | None,
    chosen: dict[str, Any],
    **values: Any,
) -> Draft:
    if kind.name == kinds.MODEL:
        raise Invalid("a model has settings of its own; give its provider")
    if values["oauth"] and not kind.takes_oauth:
        raise Invalid(f'a connection of the kind "{kind.name}" cannot use OAuth')
    chosen = {key: value for key, value in chosen.items() if value is not None}
    parsed = parse(kind.options, chosen)
    stored_options = parsed.model_dump(mode="json", by_alias=True) or None
    if len(json.dumps(stored_options)) > MAX_OPTIONS_BYTES:
        raise Invalid(f"a connection's options may take {MAX_OPTIONS_BYTES:,} bytes at most")
    # One of another kind is removed, and not changed, so that its tools, allowlists and tokens go with it.
    base = before if before and before.kind in (kind.name, kinds.MODEL) else None
    connection = store.build(actor.tenant, name, base, kind=kind.name, options=stored_options, **values)
    for url in _document_urls(kind, chosen):
        urls.check_http(url, "a document's URL", is_trusted=connection.is_trusted)
    finish = None
    if kind.prepare:
        client = ConnectionClient(connection)
        db.release()
        try:
            finish = kind.prepare(client, parsed)
        except Exception as error:
            raise (Forbidden if isinstance(error, Forbidden) else Invalid)(_cause(client, error)) from None
    unstored = [option.name for option in options.of(kind) if not option.is_stored and chosen.get(option.name)]
    return Draft(connection=connection, before=before, finish=finish, unstored=unstored)


def _changed_oauth(stored: OAuthClient | None, changes: ConnectionChanges) -> OAuthClient | None:
    if "oauth" not in changes.model_fields_set:
        return stored
    if changes.oauth is None:
        return None
    kept = asdict(stored) if stored else {"token_url": "", "client_id": ""}
    if stored and changes.oauth.token_url and not urls.same_service(changes.oauth.token_url, stored.token_url):
        del kept["client_secret"]
    return OAuthClient(**kept | changes.oauth.model_dump(exclude_unset=True))


def _changed_plain(
    actor: Actor, before: Connection, changes: ConnectionChanges, after: Credentials, *, is_review: bool
) -> list[str] | None:
    """Return the parts to declare plain. Changing only the roles or tables of a connection is no review of it."""
    if "plain" in changes.model_fields_set:
        if not actor.is_superuser:
            _require_given_anew(before, changes, after)
        return changes.plain
    if before.plain is None and not (is_review or changes.url or changes.headers):
        return None
    # Names that were only guessed to be plain do not carry over to new credentials unless someone has checked them.
    offered = store.plain_names(before) if is_review else before.plain or []
    return [name for name in offered if name.lower() in map(str.lower, after.part_names())]


def _require_given_anew(before: Connection, changes: ConnectionChanges, after: Credentials) -> None:
    """Refuse to make a stored secret plain, which would show it again: in the address, or in a reply."""
    given = Credentials(url=changes.url, headers={}).part_names()
    hidden = [] if "headers" in changes.model_fields_set else list(after.headers)
    hidden += [name for name in Credentials(url=after.url, headers={}).part_names() if name not in given]
    newly_plain = {name.lower() for name in changes.plain} - {name.lower() for name in before.plain or ()}
    for name in hidden:
        if name.lower() in newly_plain:
            part = "the URL's path" if name == PATH else f'"{name}"'
            raise Invalid(f"{part} was stored as a secret; to declare it plain, give its value again")


def _dropped(before: Connection, after: Connection, changes: ConnectionChanges) -> tuple[str, ...]:
    """Say which secrets a change has dropped, unasked, because they were for another origin."""
    if (old := _readable(before)) is None:
        return ()
    new, lost = store.credentials(after), []
    if old.headers and not new.headers and "headers" not in changes.model_fields_set:
        lost.append("headers")
    if old.oauth and not new.oauth and "oauth" not in changes.model_fields_set:
        lost.append("OAuth client")
    if old.oauth and new.oauth and old.oauth.client_secret and not new.oauth.client_secret:
        lost += [] if changes.oauth and "client_secret" in changes.oauth.model_fields_set else ["OAuth client secret"]
    return (f"what was stored for the old address is dropped: the {' and the '.join(lost)}",) if lost else ()


def _readable(connection: Connection) -> Credentials | None:
    try:
        return store.credentials(connection)
    except UnreadableSecret:
        return None


def _keeps_an_address(before: Connection, oauth: OAuthClient | None, chosen: dict[str, Any]) -> bool:
    """Return whether a change keeps a token's or a document's URL. Whoever leaves one alone does not vouch for it."""
    kind, stored = kinds.of(before), _readable(before)
    earlier = stored and stored.oauth
    old = [*_document_urls(kind, before.options or {}), *([earlier.token_url] if earlier else [])]
    new = [*_document_urls(kind, chosen), *([oauth.token_url] if oauth else [])]
    return any(urls.same_service(one, other) for one in old for other in new)


def _document_urls(kind: kinds.ConnectionKind, chosen: dict[str, Any]) -> list[str]:
    documents = (chosen.get(option.name) for option in options.of(kind) if option.shape == "document")
    return [each for each in documents if isinstance(each, str) and options.is_url(each)]


def _version(connection: Connection | None) -> object:
    """Return what tells one save of a connection from another: each encrypts its secret anew."""
    return connection and (connection.pk, connection.secret)


def _cause(client: ConnectionClient, error: Exception) -> str:
    """Return why a kind's hook failed, without secrets. A package's hook may raise anything."""
    if isinstance(error, QadraError):
        return client.scrub(error.message)
    cause = client.scrub(f"{type(error).__name__}: {error}")[:1000]
    log.warning('the kind of the connection "%s" raised %r', client.name, cause)
    return cause
