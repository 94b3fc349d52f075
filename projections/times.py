"""Times as whole microseconds, which NumPy can compare."""

from datetime import UTC, datetime, timedelta

EVER, NEVER = -(2**62), 2**62
_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)


def micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def sql_micros(column: str) -> str:
    return f"(extract(epoch from {column}) * 1000000)::bigint"
