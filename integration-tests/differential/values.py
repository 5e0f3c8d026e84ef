"""The columns that a table may have, and how their values are drawn.

A column's `kind` is its name in the grammar. The kinds that start with `any_` reach the limits of their type. The
others stay small, so that most expressions over them have an answer.
"""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from random import Random
from typing import Any

import pyarrow as pa

Draw = Callable[[Random], Any]

GROUPS = ["north", "south", "North", "São Paulo", "a/b", "x=y", "50%", "東京"]
WORDS = [
    "a",
    "b",
    "ab",
    "abc",
    "Hello",
    "hello world",
    "ÅÄÖ",
    "naïve",
    "日本語",
    "😀",
    "a1b22",
    "x_y",
    "100%",
    "O'Neil",
]
AWKWARD_TEXT = ["", " left", "right ", "a,b,c", "a;b", 'a "big" one, really', "two\nlines", "a\tb", "back\\slash"]
DAYS = [
    date(2024, 2, 29),
    date(2023, 12, 31),
    date(2021, 1, 3),
    date(1970, 1, 1),
    date(1969, 12, 31),
    date(2025, 1, 31),
]
# Clocks change within an hour of these, in Oslo and in New York.
CLOCK_CHANGES = [datetime(2025, 3, 30, 1), datetime(2025, 10, 26, 1), datetime(2025, 11, 2, 6)]
INSTANT = pa.timestamp("us", "UTC")


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    sql_type: str
    arrow_type: pa.DataType
    draw: Draw


def one_of(*values: Any) -> Draw:
    return lambda random: random.choice(values)


def mixed(*draws: Draw) -> Draw:
    return lambda random: random.choice(draws)(random)


def between(low: int, high: int) -> Draw:
    return lambda random: random.randint(low, high)


def nullable(draw: Draw) -> Draw:
    return lambda random: None if random.random() < 0.12 else draw(random)


def list_of(draw: Draw) -> Draw:
    return lambda random: [draw(random) for _ in range(random.randint(0, 4))]


def signed(bits: int) -> Draw:
    limit = 1 << (bits - 1)
    return mixed(one_of(-limit, limit - 1, limit - 2, 0, -1), between(-limit, limit - 1), between(-9, 9))


def decimal(digits: int, scale: int) -> Draw:
    limit = 10**digits - 1
    unscaled = mixed(between(-limit, limit), one_of(0, 5, 10, 115, 250, -250, 10**scale, limit, -limit))
    return lambda random: Decimal(f"{unscaled(random)}e-{scale}")


def eighths(random: Random) -> float:
    """Sums of these are exact in any order."""
    return random.randint(-800, 800) / 8


def day(random: Random) -> date:
    return random.choice(DAYS) if random.random() < 0.3 else date(1960, 1, 1) + timedelta(random.randrange(28_000))


def moment(random: Random) -> datetime:
    if random.random() < 0.15:
        return random.choice(CLOCK_CHANGES) + timedelta(minutes=random.choice([-30, 0, 30]))
    seconds, microseconds = random.choice([0, 86_399, random.randrange(86_400)]), random.choice([0, 500_000, 999_999])
    return datetime.combine(day(random), datetime.min.time()) + timedelta(0, seconds, microseconds)


def instant(random: Random) -> datetime:
    return moment(random).replace(tzinfo=UTC)


def document(random: Random) -> str:
    user = {"name": random.choice(WORDS), "tags": list_of(one_of(*WORDS))(random)}
    return json.dumps({"n": nullable(between(0, 99))(random), "user": user}, ensure_ascii=False)


def point(random: Random) -> dict[str, Any]:
    return {"x": nullable(between(-5, 5))(random), "label": random.choice(WORDS), "seen": nullable(instant)(random)}


def counts(random: Random) -> list[tuple[str, int]]:
    return [(key, random.randint(0, 9)) for key in random.sample(["a", "b", "c"], random.randint(0, 3))]


TEXT = mixed(one_of(*WORDS), one_of(*WORDS), one_of(*AWKWARD_TEXT))
DOUBLE = mixed(eighths, eighths, one_of(0.0, 1.0, 0.1, 2.5, -0.5, 1e-05))
ANY_DOUBLE = mixed(eighths, one_of(math.nan, math.inf, -math.inf, -0.0, 0.0, 1.7976931348623157e308, 5e-324, 1 / 3))
ANY_DATE = mixed(day, one_of(date.min, date.max, date(1582, 10, 4), date(1677, 9, 20), date(2262, 4, 12)))
ANY_TIMESTAMP = mixed(moment, one_of(datetime.min, datetime.max, datetime(1500, 6, 1, 12), datetime(2300, 1, 1)))
POINT = pa.struct([("x", pa.int32()), ("label", pa.string()), ("seen", INSTANT)])

# Every table has these. `id` is never NULL and never repeats, so ordering by it leaves no ties.
ID = Column("id", "int", "bigint", pa.int64(), between(1, 300))
REQUIRED = [
    ID,
    Column("k", "small", "int", pa.int32(), between(-2, 7)),
    Column("g", "text", "text", pa.string(), one_of(*GROUPS)),
    Column("n", "int", "int", pa.int32(), mixed(between(-1000, 1000), between(0, 40))),
]
OPTIONAL = [
    Column("i16", "any_int", "smallint", pa.int16(), signed(16)),
    Column("i32", "any_int", "int", pa.int32(), signed(32)),
    Column("i64", "any_int", "bigint", pa.int64(), signed(64)),
    Column("price", "decimal", "decimal(9,2)", pa.decimal128(9, 2), decimal(5, 2)),
    Column("wide", "any_decimal", "decimal(30,6)", pa.decimal128(30, 6), decimal(30, 6)),
    Column("f", "double", "double", pa.float64(), DOUBLE),
    Column("f64", "any_double", "double", pa.float64(), ANY_DOUBLE),
    Column("s", "text", "text", pa.string(), TEXT),
    Column("doc", "json", "text", pa.string(), document),
    Column("flag", "bool", "boolean", pa.bool_(), one_of(True, False)),
    Column("d", "date", "date", pa.date32(), day),
    Column("far_d", "any_date", "date", pa.date32(), ANY_DATE),
    Column("ts", "timestamp", "timestamp", pa.timestamp("us"), moment),
    Column("far_ts", "any_timestamp", "timestamp", pa.timestamp("us"), ANY_TIMESTAMP),
    Column("tz", "instant", "timestamptz", INSTANT, instant),
    Column("bin", "bytes", "bytea", pa.binary(), one_of(b"", b"abc", b"\x00\xff", b"\x80\n")),
    Column("ns", "ints", "bigint[]", pa.list_(pa.int64()), list_of(nullable(between(0, 5)))),
    Column("ss", "texts", "text[]", pa.list_(pa.string()), list_of(nullable(one_of(*WORDS[:5])))),
    Column("pt", "struct", "struct(x int, label text, seen timestamptz)", POINT, point),
    Column("m", "map", "map(text, bigint)", pa.map_(pa.string(), pa.int64()), counts),
]
COLUMNS = REQUIRED + OPTIONAL
KINDS = {column.kind for column in COLUMNS}


def literal(kind: str, random: Random) -> str:
    """A constant of a kind, in SQL that both sides read."""
    column = random.choice([column for column in COLUMNS if column.kind == kind])
    if random.random() < 0.04 and kind not in ("struct", "map"):
        return f"CAST(NULL AS {column.sql_type})"
    return _spell(column.draw(random), column.sql_type)


def _spell(value: Any, sql_type: str) -> str:
    match value:
        case None:
            return f"CAST(NULL AS {sql_type})"
        case bool():
            return str(value).upper()
        case int() | Decimal():
            return f"({value})" if value < 0 else str(value)
        case str():
            return "'" + value.replace("'", "''") + "'"
        case bytes():
            return f"CAST('{value.hex()}' AS bytea)"
        case dict():
            x, label, seen = _spell(value["x"], "int"), _spell(value["label"], "text"), value["seen"]
            return f"{{'x': {x}, 'label': {label}, 'seen': {_spell(seen, 'timestamptz')}}}"
        case list() if sql_type.startswith("map"):
            return "MAP {" + ", ".join(f"'{key}': {count}" for key, count in [*value, ("z", 1)]) + "}"
        case list():
            items = ", ".join(_spell(item, sql_type.removesuffix("[]")) for item in value)
            return f"CAST([{items}] AS {sql_type})"
        case _:
            return f"CAST('{value}' AS {sql_type})"
