"""Where Daybook keeps its data, and where client commands find the server."""

import os
from pathlib import Path

DEFAULT_PORT = 7433
HOST = "127.0.0.1"


def default_data() -> Path:
    # Postgres's user cannot enter root's home.
    if os.geteuid() == 0:
        return Path("/var/lib/daybook")
    import platformdirs

    return platformdirs.user_data_path("daybook")


def database_url() -> str | None:
    return os.environ.get("DAYBOOK_DATABASE_URL") or None


def server_url() -> str:
    return (os.environ.get("DAYBOOK_URL") or f"http://{HOST}:{DEFAULT_PORT}").rstrip("/").removesuffix("/mcp")
