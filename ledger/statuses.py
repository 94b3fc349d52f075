"""What a command can come to. It stands apart so that a client can read a reply without loading the rules."""

from typing import Literal

Status = Literal["stored", "unchanged", "proposed", "needs_scope", "missing"]
