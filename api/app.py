"""The application factory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, cast

import msgspec
from litestar import Litestar, asgi, get, route
from litestar.types import ASGIApp, Receive, Scope, Send

from api import problems
from api.admission import admit, replay
from api.request_log import with_request_log
from api.rest import memories, openapi, oversight, people, scopes
from api.rest.route import PREFIX, mount
from ledger.book import Ledger
from ledger.refusals import Forbidden
from mcp_gateway.server import Gateway
from projections.memory.calls import MemoryCalls

ROUTES = [*memories.routes, *scopes.routes, *people.routes, *oversight.routes]


@asynccontextmanager
async def open_app(ledger: Ledger, memory: MemoryCalls) -> AsyncIterator[ASGIApp]:
    gateway = Gateway(memory)
    description = msgspec.json.encode(openapi.describe(ROUTES))

    @asgi("/mcp", copy_scope=False)
    async def mcp(scope: Scope, receive: Receive, send: Send) -> None:
        scope["state"]["route"] = "/mcp"
        visit, body = await admit(ledger, scope, receive, "mcp")
        if visit.has("in_person"):
            raise Forbidden("This is a person's token, and /mcp takes an app's. Add --app to `daybook token create`.")
        await gateway.manager.handle_request(cast(Any, scope), cast(Any, replay(body, receive)), cast(Any, send))

    @get("/")
    async def index() -> dict[str, str]:
        return {"name": "Daybook", "mcp": "/mcp", "openapi": f"{PREFIX}/openapi.json"}

    @route("/healthz", http_method=["GET", "HEAD"])
    async def alive() -> dict[str, str]:
        return {"status": "alive"}

    @route("/readyz", http_method=["GET", "HEAD"])
    async def ready() -> dict[str, str]:
        await ledger.database.ping()
        return {"status": "ready"}

    @get(f"{PREFIX}/openapi.json", media_type="application/json")
    async def describe() -> bytes:
        return description

    app = Litestar(
        [mcp, index, alive, ready, describe, *(mount(each, ledger, memory) for each in ROUTES)],
        exception_handlers={Exception: problems.respond},
        logging_config=None,
        openapi_config=None,
        debug=False,
    )
    async with gateway.manager.run():
        yield with_request_log(app)
