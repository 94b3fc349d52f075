"""Admitting a request: its token and its body."""

from datetime import timedelta
from typing import cast

from litestar.exceptions import HTTPException
from litestar.types import Receive, ReceiveMessage, Scope

from ledger import limits
from ledger.book import Ledger, Visit
from ledger.events import Channel
from ledger.refusals import Invalid, Unauthenticated

_PROMPT = timedelta(milliseconds=100)


async def admit(ledger: Ledger, scope: Scope, receive: Receive, channel: Channel) -> tuple[Visit, bytes]:
    """The token is checked before the body is read, so that a stranger cannot make the server hold one.

    It is checked again if the body was slow to come. Otherwise a caller could open a request, hold back its last
    byte, and go on reading with rights that had since been taken away.
    """
    headers = dict(scope["headers"])
    scheme, _, secret = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated
    visit = await ledger.authenticate(secret.strip(), channel)
    if int(headers.get(b"content-length", 0)) > limits.BODY_MAX_BYTES:
        raise HTTPException(status_code=413)
    body = await _read_body(receive)
    if ledger.clock() - visit.now > _PROMPT:
        visit = await ledger.authenticate(secret.strip(), channel)
    scope["state"]["visit"] = visit
    return visit, body


async def _read_body(receive: Receive) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise Invalid("The body was cut short.")
        body += message.get("body", b"")
        if len(body) > limits.BODY_MAX_BYTES:
            raise HTTPException(status_code=413)
        if not message.get("more_body"):
            return bytes(body)


def replay(body: bytes, receive: Receive) -> Receive:
    """For an application that will read the body again."""
    unread: list[ReceiveMessage] = [{"type": "http.request", "body": body, "more_body": False}]

    async def again() -> ReceiveMessage:
        return unread.pop() if unread else await receive()

    return cast(Receive, again)
