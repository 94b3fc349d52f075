"""Calling a Daybook server's REST routes. It uses the standard library's client, which is the quickest to import."""

import http.client
import json
import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode, urlsplit

import click

from daybook import settings

TIMEOUT_SECONDS = 60


def call(method: str, path: str, fields: Mapping[str, object]) -> Any:
    """It follows no redirect, so the token goes to the named server and no other."""
    url, token = settings.server_url(), os.environ.get("DAYBOOK_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable() and token):
        raise click.ClickException("DAYBOOK_TOKEN is not set to a token. Get one with `daybook token create`.")
    given = {name: value for name, value in fields.items() if value not in (None, ())}
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    try:
        body = json.dumps(given, ensure_ascii=False).encode() if method == "POST" else None
        query = "" if body else f"?{urlencode(given, doseq=True)}"
    except UnicodeError:
        raise click.ClickException("An argument is not valid UTF-8. Check the terminal's encoding.") from None
    try:
        parts = urlsplit(url)
        kind = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}[parts.scheme]
        connection = kind(parts.netloc, timeout=TIMEOUT_SECONDS)
        connection.request(method, f"{parts.path}/api/v1{path}{query}", body, headers)
        response = connection.getresponse()
        text = response.read()
    except (KeyError, ValueError, http.client.InvalidURL):
        raise click.ClickException("DAYBOOK_URL is not an address. Write it as http://127.0.0.1:7433.") from None
    except (OSError, http.client.HTTPException) as error:
        raise click.ClickException(
            f"No answer from {url} ({error}). Start `daybook serve`, or set DAYBOOK_URL."
        ) from None
    try:
        reply = json.loads(text)
        if response.status >= 300:
            raise click.ClickException(reply["detail"])
    except (ValueError, KeyError, TypeError):
        raise click.ClickException(
            f"{url} answered {response.status}, and not as Daybook does. Check DAYBOOK_URL."
        ) from None
    return reply
