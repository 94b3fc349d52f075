"""The secret that a token's holder presents. It names its account, and only its hash is stored."""

import hashlib
import re
import secrets
from uuid import UUID

from ledger.refusals import Unauthenticated

_FORM = re.compile("dbk_([0-9a-f]{32})[0-9a-f]{64}")


def new_secret(account: UUID) -> str:
    return f"dbk_{account.hex}{secrets.token_hex(32)}"


def account_of(secret: str) -> UUID:
    if match := _FORM.fullmatch(secret):
        return UUID(match[1])
    raise Unauthenticated


def hash_of(secret: str) -> bytes:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).digest()
