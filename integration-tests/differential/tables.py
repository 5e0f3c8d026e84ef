"""Draws a table: its rows, and the files that a writer is to keep them in."""

import math
from dataclasses import dataclass
from datetime import datetime
from random import Random
from typing import Any

import pyarrow as pa

from values import ID, OPTIONAL, REQUIRED, Column, nullable

Row = dict[str, Any]

TEXT_CODECS = [None, None, "gzip"]
PARQUET_CODECS = [None, "snappy", "gzip", "zstd"]
# Each writer, with the formats that it has. A spreadsheet saves CSV with semicolons and decimal commas.
WRITERS = {
    "pandas": ["parquet", "csv", "tsv", "jsonl", "spreadsheet"],
    "pyarrow": ["parquet", "parquet", "csv", "tsv"],
    "duckdb": ["parquet", "csv", "tsv", "jsonl"],
    "spark": ["parquet", "csv", "tsv", "jsonl"],
}
NESTED = {"ints", "texts", "struct", "map"}
NOT_IN_JSON = {"decimal", "any_decimal", "date", "any_date", "timestamp", "any_timestamp", "instant"}
# Other types that hold the same values, which pandas and pyarrow note in a Parquet file for its readers.
OTHER_ARROW_TYPES = {
    "id": [pa.uint32(), pa.uint64()],
    "k": [pa.int8()],
    "s": [pa.dictionary(pa.int32(), pa.string()), pa.large_string()],
    "ts": [pa.timestamp("ns")],
    "tz": [pa.timestamp("us", "Asia/Tokyo"), pa.timestamp("ns", "-03:30")],
    "ns": [pa.large_list(pa.int32())],
}


@dataclass(frozen=True)
class Layout:
    writer: str
    format: str
    codec: str | None
    partition_by: str | None
    declared: bool
    """Whether the job lists the types in `columns`, or leaves them to be inferred."""

    @property
    def delimiter(self) -> str | None:
        return {"csv": ",", "tsv": "\t", "spreadsheet": ";"}.get(self.format)

    @property
    def dfs_format(self) -> str:
        return "csv" if self.delimiter else self.format

    def holds(self, column: Column) -> bool:
        """Whether the files can say what this column's values and type are."""
        if self.format == "parquet":
            return not (self.writer == "pandas" and column.kind == "map")
        if column.kind in NESTED or column.kind == "bytes":
            return False
        if self.format != "jsonl":
            return True
        # pandas writes dates as times, infinity as null, and decimals as doubles, which DuckDB does too.
        lost = {"pandas": {"date", "any_date", "any_double", "decimal", "any_decimal"}, "duckdb": {"any_decimal"}}
        if column.kind in lost.get(self.writer, ()):
            return False
        return self.declared or column.kind not in NOT_IN_JSON

    def as_written(self, value: Any) -> Any:
        """What is left of a value once the writer, with its default settings, has written it."""
        if self.writer == "pandas" and isinstance(value, float) and math.isnan(value):
            return None
        if self.writer == "pandas" and self.delimiter and value == "":
            return None
        if self.writer == "spark" and self.format != "parquet" and isinstance(value, datetime):
            return value.replace(microsecond=value.microsecond // 1000 * 1000)
        if self.writer == "spark" and self.delimiter and isinstance(value, str):
            return value.strip(" ")
        return value


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[Column]
    layout: Layout
    drift: str
    batches: list[pa.Table]
    """What the writer is given, one call after another. Their columns may differ."""
    rows: pa.Table
    """What the table holds. DuckDB is given this, and never the files."""

    def __str__(self) -> str:
        return f"{self.name}: {self.rows.num_rows} rows in {len(self.batches)} batches, {self.layout}, {self.drift}"


def draw_table(name: str, writer: str, random: Random) -> Table:
    layout = _draw_layout(writer, random)
    columns = REQUIRED + [column for column in OPTIONAL if layout.holds(column)]
    ids = list(range(1, random.choice([60, 120, 300]) + 1))
    if random.random() < 0.5:
        random.shuffle(ids)
    rows = [{c.name: layout.as_written(nullable(c.draw)(random)) for c in columns} | {ID.name: id_} for id_ in ids]
    schema = pa.schema([(column.name, column.arrow_type) for column in columns])

    # A partitioned batch is many files already.
    count = random.randint(1, 2 if layout.partition_by else 3)
    parts = [rows[index * len(rows) // count : (index + 1) * len(rows) // count] for index in range(count)]
    schemas, drift = [schema] * count, "no drift"
    if count > 1 and random.random() < 0.6:
        odd = random.randrange(count)
        schemas[odd], drift = _drift(schema, parts[odd], layout, random)
        drift = f"batch {odd} {drift}"
    batches = [pa.Table.from_pylist(part, schema) for part, schema in zip(parts, schemas, strict=True)]
    if layout.format == "parquet" and writer in ("pandas", "pyarrow"):
        types = {name: random.choice(types) for name, types in OTHER_ARROW_TYPES.items() if random.random() < 0.3}
        batches = [_cast(batch, types) for batch in batches]
        drift += "".join(f", {name} as {type_}" for name, type_ in types.items())
    return Table(name, columns, layout, drift, batches, pa.Table.from_pylist(rows, schema))


def _draw_layout(writer: str, random: Random) -> Layout:
    format_ = random.choice(WRITERS[writer])
    parquet = format_ == "parquet"
    can_partition = parquet or writer == "spark" or (writer == "duckdb" and format_ != "jsonl")
    return Layout(
        writer,
        format_,
        codec=random.choice(PARQUET_CODECS if parquet else TEXT_CODECS),
        partition_by=random.choice(["k", "g"]) if can_partition and random.random() < 0.25 else None,
        declared=not parquet and random.random() < 0.4,
    )


def _cast(batch: pa.Table, types: dict[str, pa.DataType]) -> pa.Table:
    return batch.cast(pa.schema([(field.name, types.get(field.name, field.type)) for field in batch.schema]))


def _drift(schema: pa.Schema, rows: list[Row], layout: Layout, random: Random) -> tuple[pa.Schema, str]:
    """Gives one batch other columns than the rest, and changes its `rows` to match."""
    name = random.choice(schema.names[len(REQUIRED) :])
    index = schema.get_field_index(name)
    ways = ["order", "missing", "null"] + (["narrow", "field"] if layout.format == "parquet" else [])
    match random.choice(ways):
        case "order":
            return pa.schema(random.sample(list(schema), len(schema))), "has its columns in another order"
        case "narrow":
            return schema.set(schema.get_field_index("id"), pa.field("id", pa.int32())), "has a narrower id"
        case "field":
            for row in rows:
                row["pt"] = row["pt"] and row["pt"] | {"label": None}
            fields = [schema.field("pt").type.field(field) for field in ("seen", "x")]
            return schema.set(schema.get_field_index("pt"), pa.field("pt", pa.struct(fields))), "lacks pt.label"
        case way:
            for row in rows:
                row[name] = None
            return (schema, f"has only NULL in {name}") if way == "null" else (schema.remove(index), f"lacks {name}")
