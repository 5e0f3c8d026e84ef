"""Compares two results by their values, whatever types hold them."""

import math
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa

Row = tuple[Any, ...]

# Doubles are summed in another order, and two libraries' sines differ in the last digits.
RELATIVE_TOLERANCE = 1e-9
ABSOLUTE_TOLERANCE = 1e-9
# A quotient may be a decimal here and a double in DuckDB. It must be rounded, and have at least this many places.
MIN_QUOTIENT_SCALE = 4
MAX_EXAMPLES = 3


@dataclass(frozen=True)
class Difference:
    column: int | None
    """Counted from the last, which is -1. None if the results do not even have the same shape."""
    examples: str


def rows_of(parts: list[pa.Table]) -> list[Row]:
    columns_of_parts = ([column.to_pylist() for column in part.columns] for part in parts)
    return [tuple(map(_plain, row)) for columns in columns_of_parts for row in zip(*columns, strict=True)]


def differences(ours: list[Row], theirs: list[Row], ordered: bool) -> list[Difference]:
    if not ordered:
        ours, theirs = sorted(ours, key=_sort_key), sorted(theirs, key=_sort_key)
    if len(ours) != len(theirs) or (ours and len(ours[0]) != len(theirs[0])):
        counts = f"dfs has {len(ours)} rows, and DuckDB {len(theirs)}"
        return [Difference(None, f"{counts}\nonly dfs: {_only(ours, theirs)}\nonly DuckDB: {_only(theirs, ours)}")]
    found = []
    for column in range(-len(ours[0]) if ours else 0, 0):
        wrong = [(a, b) for a, b in zip(ours, theirs, strict=True) if not _same(a[column], b[column])]
        if wrong:
            lines = [f"row {a[0]!r}: dfs {a[column]!r}, DuckDB {b[column]!r}" for a, b in wrong[:MAX_EXAMPLES]]
            found.append(Difference(column, "\n".join([f"{len(wrong)} of {len(ours)} rows differ", *lines])))
    return found


def _plain(value: Any) -> Any:
    match value:
        case pa.MonthDayNano(months=0):
            return timedelta(value.days, microseconds=value.nanoseconds // 1000)
        case list() | tuple():
            return tuple(map(_plain, value))
        case dict():
            return tuple((key, _plain(field)) for key, field in sorted(value.items()))
        case _:
            return value


def _same(ours: Any, theirs: Any) -> bool:
    match ours, theirs:
        case tuple(), tuple():
            return len(ours) == len(theirs) and all(map(_same, ours, theirs))
        case (bool(), _) | (_, bool()):
            return ours is theirs
        case Decimal(), float():
            half_a_place = 0.5 * 10.0 ** min(int(ours.as_tuple().exponent), -MIN_QUOTIENT_SCALE)
            return abs(float(ours) - theirs) <= half_a_place + abs(theirs) * RELATIVE_TOLERANCE
        case float(), int() | Decimal():
            # An exact number must not have been rounded on its way through a double.
            return Decimal(repr(ours)) == theirs
        case float() | int(), float():
            close = math.isclose(ours, theirs, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE)
            return close or (math.isnan(ours) and math.isnan(theirs))
        case date(), date():
            return _as_datetime(ours) == _as_datetime(theirs)
        case _:
            return bool(ours == theirs)


def _as_datetime(value: date) -> datetime:
    return value if isinstance(value, datetime) else datetime.combine(value, time())


def _sort_key(value: Any) -> tuple[Any, ...]:
    match value:
        case None:
            return ("null",)
        case tuple():
            return ("tuple", *map(_sort_key, value))
        case float() if math.isnan(value):
            return ("nan",)
        case float():
            return ("number", Decimal(repr(value)))
        case int() | Decimal():
            return ("number", value)
        case date():
            return ("time", _as_datetime(value).replace(tzinfo=None))
        case _:
            return (type(value).__name__, value)


def _only(rows: list[Row], others: list[Row]) -> list[Row]:
    known = {_sort_key(row[:3]) for row in others}
    return [row[:3] for row in rows if _sort_key(row[:3]) not in known][:MAX_EXAMPLES]
