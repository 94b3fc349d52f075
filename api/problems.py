"""The one place where errors become HTTP responses, as RFC 9457 problem details."""

from http import HTTPStatus
from typing import Any

import structlog
from litestar import Request, Response
from litestar.exceptions import HTTPException
from msgspec import Struct

from ledger import limits
from ledger.refusals import Outdated, Refusal

MEDIA_TYPE = "application/problem+json"

_STATUSES = {
    "invalid": 400,
    "unauthenticated": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "unavailable": 503,
}
_HEADERS = {401: {"WWW-Authenticate": 'Bearer realm="daybook"'}, 503: {"Retry-After": str(limits.RETRY_AFTER_SECONDS)}}
_DETAILS = {
    404: "There is no such route. /api/v1/openapi.json lists them.",
    405: "This route does not take that method. /api/v1/openapi.json lists those that it does.",
    413: f"The body is over the limit of {limits.BODY_MAX_BYTES // 2**20} MiB. Send less at once.",
}

logger = structlog.get_logger()


class Problem(Struct):
    type: str
    title: str
    status: int
    detail: str
    code: str


def respond(request: Request[Any, Any, Any], error: Exception) -> Response[Problem]:
    headers: dict[str, str] = {}
    if isinstance(error, Refusal):
        status, code, detail = _STATUSES[error.code], error.code, str(error)
        if isinstance(error, Outdated) and "if-match" in request.headers:
            status = 412
    elif isinstance(error, HTTPException) and error.status_code < 500:
        status, headers = error.status_code, error.headers or {}
        code, detail = "not_found" if status == 404 else "invalid", _DETAILS.get(status, error.detail)
    else:
        logger.error("request failed", exc_info=error)
        status, code, detail = 500, "internal", "Daybook failed. The operator's log has the cause, under X-Request-ID."
    request.scope["state"]["refusal"] = code
    problem = Problem("about:blank", HTTPStatus(status).phrase, status, detail, code)
    return Response(problem, status_code=status, media_type=MEDIA_TYPE, headers=headers | _HEADERS.get(status, {}))
