"""What a job writes, Spark, DuckDB and pyarrow read with the same values, and the other way round."""

import json
import math
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
import pytest
from pyspark.sql import SparkSession

from servers import Cluster

LATE = datetime(9999, 12, 31, 23, 59, 59, 999999)
MOMENT = datetime(2026, 1, 31, 10, 0, 0, 500000)
INSTANT = MOMENT.replace(tzinfo=UTC)

# Each column's value, its type as pyarrow stores it, and its type in Spark and in DuckDB.
FLAT: dict[str, tuple[Any, pa.DataType, str, str]] = {
    "words": ("é, b", pa.large_string(), "string", "varchar"),
    "day": (date(1, 1, 1), pa.date32(), "date", "date"),
    "late": (LATE, pa.timestamp("us"), "timestamp_ntz", "timestamp"),
    "from_pandas": (MOMENT, pa.timestamp("ns"), "timestamp_ntz", "timestamp"),
    "instant": (INSTANT, pa.timestamp("ns", "Europe/Oslo"), "timestamp", "timestamptz"),
    "price": (Decimal("12345678901234567890.12"), pa.decimal256(50, 2), "decimal(38,2)", "decimal(38,2)"),
    "unsigned": (2**64 - 1, pa.uint64(), "decimal(20,0)", "ubigint"),
    "infinite": (-math.inf, pa.float64(), "double", "double"),
    "nothing": (None, pa.null(), "string", "varchar"),
}
NESTED: dict[str, tuple[Any, pa.DataType, str, str]] = {
    "times": ([INSTANT], pa.large_list(pa.timestamp("ms", "Asia/Tokyo")), "array<timestamp>", "timestamptz[]"),
    "event": ({"t": MOMENT}, pa.struct({"t": pa.timestamp("ns")}), "struct<t timestamp_ntz>", "struct(t timestamp)"),
    "ratios": ([0.5, math.inf, None], pa.list_(pa.float32(), 3), "array<float>", "float[]"),
}


def run_job(cluster: Cluster, source: str, sql: str, **output: object) -> None:
    spec = {"input": {"path": source, "format": "parquet"}, "sql": sql, "output": output}
    cluster.run("job", "run", "-", stdin=json.dumps(spec).encode())


def answer(cluster: Cluster, query: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in cluster.run("sql", "--format=json", query).splitlines()]


@pytest.mark.parametrize("form", ["parquet", "jsonl", "csv"])
def test_others_read_what_a_job_writes(
    cluster: Cluster, directory: str, spark: SparkSession, tmp_path: Path, form: str
) -> None:
    columns = FLAT if form == "csv" else FLAT | NESTED
    expected = [{name: value for name, (value, *_) in columns.items()}]
    given = pa.Table.from_pylist(expected, pa.schema({name: kind for name, (_, kind, *_) in columns.items()}))
    pq.write_table(given, tmp_path / "in.parquet")
    cluster.run("put", tmp_path / "in.parquet", directory)
    out = f"{directory}/out"
    run_job(cluster, f"{directory}/in.parquet", "SELECT * FROM input", path=out, format=form, header=form == "csv")
    part = tmp_path / "part"
    part.write_bytes(cluster.run("cat", f"{out}/part-*"))

    if form == "parquet":
        by_spark, by_duckdb, by_pyarrow = spark.read.parquet(out), duckdb.read_parquet(str(part)), pq.read_table(part)
    else:
        reader = spark.read.schema(", ".join(f"{name} {kind}" for name, (_, _, kind, _) in columns.items()))
        types = {name: kind for name, (*_, kind) in columns.items()}
        by_spark = reader.csv(out, header=True) if form == "csv" else reader.json(out)
        by_duckdb = (duckdb.read_csv if form == "csv" else duckdb.read_json)(str(part), columns=types)
        by_pyarrow = read_text_with_pyarrow(part, form, given.schema)
    assert by_spark.toArrow().to_pylist() == expected
    assert by_duckdb.to_arrow_table().to_pylist() == expected
    assert by_pyarrow.to_pylist() == [{name: expected[0][name] for name in by_pyarrow.column_names}]


def read_text_with_pyarrow(part: Path, form: str, schema: pa.Schema) -> pa.Table:
    if form == "csv":
        types = {field.name: field.type for field in schema} | {"price": pa.decimal128(38, 2)}
        return pyarrow.csv.read_csv(part, convert_options=pyarrow.csv.ConvertOptions(column_types=types))
    # Its JSON reader has no dates, and takes no string for a number.
    known = pa.schema(schema.field(name) for name in ["words", "late", "instant", "price", "unsigned", "event"])
    options = pyarrow.json.ParseOptions(explicit_schema=known, unexpected_field_behavior="ignore")
    return pyarrow.json.read_json(part, parse_options=options)


@pytest.mark.parametrize("stored_as", ["INT96", "TIMESTAMP_MICROS"])
@pytest.mark.parametrize("calendar", ["CORRECTED", "LEGACY"])
def test_sparks_times_are_read_in_either_calendar(
    cluster: Cluster, directory: str, spark: SparkSession, stored_as: str, calendar: str
) -> None:
    times = ["0001-01-01T00:00:00", "1000-03-01T12:00:00", "1582-10-04T23:59:59", "9999-12-31T23:59:59.999999"]
    writer = spark.newSession()
    writer.conf.set("spark.sql.parquet.outputTimestampType", stored_as)
    for setting in ["datetimeRebaseModeInWrite", "int96RebaseModeInWrite"]:
        writer.conf.set(f"spark.sql.parquet.{setting}", calendar)
    rows = writer.sql(f"SELECT date(s) AS d, array(timestamp(s)) AS t FROM explode(array{tuple(times)}) AS _(s)")
    rows.write.parquet(f"{directory}/table")

    read = answer(cluster, f"SELECT d, t FROM '{directory}/table' ORDER BY d")
    assert [(row["d"], row["t"][0].removesuffix("Z")) for row in read] == [(time[:10], time) for time in times]


def test_a_partition_of_sparks_is_replaced(cluster: Cluster, directory: str, spark: SparkSession) -> None:
    table = f"{directory}/table"
    rows = spark.sql("SELECT id AS n, timestamp'2026-01-31 10:00:00' + make_dt_interval(0, id) AS hour FROM range(2)")
    rows.write.partitionBy("hour").parquet(table)
    later = "SELECT n + 10 AS n, hour + INTERVAL '1 hour' AS hour FROM input"
    run_job(cluster, table, later, path=table, format="parquet", partition_by="hour", overwrite="partitions")

    read = spark.read.parquet(table).selectExpr("n", "hour(hour)").orderBy("n").collect()
    assert [tuple(row) for row in read] == [(0, 10), (10, 11), (11, 12)]


def test_only_the_files_that_a_stream_committed_are_read(cluster: Cluster, directory: str, spark: SparkSession) -> None:
    spark.range(3).write.parquet(f"{directory}/in")
    stream = spark.readStream.schema("id long").parquet(f"{directory}/in").writeStream.trigger(availableNow=True)
    stream.start(f"{directory}/table", checkpointLocation=f"{directory}/checkpoint").awaitTermination()
    cluster.run("cp", f"{directory}/in/part-*", f"{directory}/table")

    assert spark.read.parquet(f"{directory}/table").count() == 3
    assert answer(cluster, f"SELECT count(*) AS n FROM '{directory}/table'") == [{"n": 3}]


def test_files_of_pandas_drift_into_one_table(cluster: Cluster, directory: str, tmp_path: Path) -> None:
    times = pd.to_datetime([MOMENT]).as_unit("ns")
    pd.DataFrame({"n": [1], "note": [math.nan], "t": times}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"note": ["x", "y"], "n": [2, None]}).to_parquet(tmp_path / "b.parquet", compression="brotli")
    cluster.run("put", tmp_path / "a.parquet", tmp_path / "b.parquet", directory)

    query = f"SELECT sum(n) AS n, max(note) AS note, bool_and(t < TIMESTAMP '{LATE}') AS early FROM '{directory}'"
    assert answer(cluster, query) == [{"n": 3, "note": "y", "early": True}]
