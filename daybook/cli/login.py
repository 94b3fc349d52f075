"""`daybook login` and `logout`. The command connects as an app, since an assistant can read the same files."""

import hashlib
import json
import os
import queue
import secrets
import sys
import threading
import time
import webbrowser
from urllib.parse import parse_qsl, urlencode, urlsplit

import click
from authlib.common.encoding import urlsafe_b64encode

from daybook import client, logins, settings
from daybook.cli.output import say
from ledger.access.redirects import LOOPBACK_HOSTS

WAIT_MAX_SECONDS = 600
_DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
_SLOW_DOWN_SECONDS = 5
_STOP_POLL_SECONDS = 0.01
_TOO_LATE = "Nobody confirmed within ten minutes. Run the command again."


@click.command()
@click.argument("url", required=False, envvar="DAYBOOK_URL")
@click.option("--client-id", metavar="ID", help="One that an admin added for http://127.0.0.1/callback.")
@click.option(
    "--device/--browser",
    default=None,
    help="Type a code into a browser anywhere, or open one here. By default, a code over SSH or with no browser.",
)
def login(url: str | None, client_id: str | None, device: bool | None) -> None:
    """Sign in, so that client commands need no token. They then have an app's rights.

    Example: daybook login https://daybook.example.com
    """
    url = settings.server_url(url)
    if not url.startswith(
        ("https://", *(f"http://{f'[{host}]' if ':' in host else host}:" for host in LOOPBACK_HOSTS))
    ):
        raise click.UsageError("The server's address must be https, or http on loopback with its port")
    issuer = client.request(url, "GET", "/.well-known/oauth-authorization-server", None, {})["issuer"]
    if issuer != url:
        raise click.ClickException(f"That server's address is {issuer}. Sign in to that.")
    # The same client, with its last connection ended, is offered the same app again.
    earlier = _end(url)
    client_id = client_id or (earlier.client_id if earlier else _register(url))
    by_device = not _has_browser() if device is None else device
    tokens = _by_device(url, client_id) if by_device else _by_browser(url, client_id)
    with logins.opened() as stored:
        stored[url] = tokens
    say(f"Signed in to {url}." + (" DAYBOOK_TOKEN is set, and comes first." if os.environ.get("DAYBOOK_TOKEN") else ""))


@click.command()
@click.argument("url", required=False, envvar="DAYBOOK_URL")
def logout(url: str | None) -> None:
    """Forget what `login` stored, and end it on the server.

    Example: daybook logout
    """
    url = settings.server_url(url or logins.latest())
    say(f"Signed out of {url}." if _end(url) else f"You were not signed in to {url}.")


def _end(url: str) -> logins.Login | None:
    """It is forgotten only once the server has revoked it."""
    with logins.opened() as stored:
        if old := stored.pop(url, None):
            client.post_form(url, "/oauth/revoke", client_id=old.client_id, token=old.refresh_token)
    return old


def _register(url: str) -> str:
    about = {
        "client_name": "Daybook command",
        "redirect_uris": ["http://127.0.0.1/callback"],
        "grant_types": ["authorization_code", "refresh_token", _DEVICE_GRANT],
        "token_endpoint_auth_method": "none",
    }
    reply = client.request(
        url, "POST", "/oauth/register", json.dumps(about).encode(), {"Content-Type": "application/json"}
    )
    return str(reply["client_id"])


def _has_browser() -> bool:
    """One that can reach this machine's loopback. With no display, `webbrowser` would start one in the terminal."""
    if os.environ.get("SSH_CONNECTION") or os.environ.get("SSH_TTY"):
        return False
    if sys.platform != "darwin" and not any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        return False
    try:
        return bool(webbrowser.get())
    except webbrowser.Error:
        return False


def _by_device(url: str, client_id: str) -> logins.Login:
    asked = client.post_form(url, "/oauth/device", client_id=client_id, resource=f"{url}/api/v1")
    say(f"In a browser on any device, go to:\n\n  {asked['verification_uri']}\n", err=True)
    say(f"and enter the code {asked['user_code']}. Waiting for that.", err=True)
    interval, deadline = asked["interval"], time.monotonic() + asked["expires_in"]
    while time.monotonic() < deadline:
        time.sleep(interval)
        try:
            return client.get_tokens(url, client_id, grant_type=_DEVICE_GRANT, device_code=asked["device_code"])
        except client.Unanswered as trouble:
            say(f"{trouble.message} Still waiting.", err=True)
            interval += _SLOW_DOWN_SECONDS
        except client.Refused as refusal:
            if refusal.error == "slow_down" or refusal.status >= 429:
                interval += _SLOW_DOWN_SECONDS
            elif refusal.error != "authorization_pending":
                raise click.ClickException(f"Not signed in: {refusal.message}") from None
    raise click.ClickException(_TOO_LATE)


def _by_browser(url: str, client_id: str) -> logins.Login:
    verifier = secrets.token_urlsafe(48)
    # RFC 7636's S256. authlib's function for it loads all of authlib.oauth2, which would double the command's time.
    challenge = urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode()
    answer = _ask_in_browser(url, client_id, challenge)
    if "code" not in answer or answer.get("iss") != url:
        raise click.ClickException(
            f"Not signed in: {answer.get('error_description', 'the answer was not from Daybook.')}"
        )
    return client.get_tokens(
        url, client_id, grant_type="authorization_code", code=answer["code"], code_verifier=verifier
    )


def _ask_in_browser(url: str, client_id: str, challenge: str) -> dict[str, str]:
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    state = secrets.token_urlsafe(16)
    answers: queue.Queue[dict[str, str]] = queue.Queue()

    class Callback(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            answer = dict(parse_qsl(urlsplit(self.path).query))
            is_ours = answer.get("state") == state
            self.send_response(200 if is_ours else 404)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            if is_ours:
                self.wfile.write(b"You can close this tab, and go back to the terminal.")
                answers.put(answer)

        def log_message(self, format: str, *arguments: object) -> None:
            """The default would print the code."""

    with ThreadingHTTPServer((settings.HOST, 0), Callback) as listener:
        asked = {
            "response_type": "code",
            "client_id": client_id,
            "redirect_uri": f"http://{settings.HOST}:{listener.server_port}/callback",
            "state": state,
            "code_challenge": challenge,
            "code_challenge_method": "S256",
            "resource": f"{url}/api/v1",
        }
        address = f"{url}/oauth/authorize?{urlencode(asked)}"
        say(f"Confirm in your browser. If it does not open, go to:\n\n  {address}\n", err=True)
        threading.Thread(target=listener.serve_forever, args=(_STOP_POLL_SECONDS,), daemon=True).start()
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        try:
            return answers.get(timeout=WAIT_MAX_SECONDS)
        except queue.Empty:
            raise click.ClickException(_TOO_LATE) from None
        finally:
            listener.shutdown()
