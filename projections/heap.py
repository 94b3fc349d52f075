"""Handing freed memory back to the system. glibc keeps it otherwise, and loading a model or a shelf frees a lot."""

import ctypes

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def trim() -> None:
    if _trim:
        _trim(0)
