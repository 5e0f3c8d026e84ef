"""Writes a table's files with pandas, pyarrow, DuckDB or Spark, as their users would: with the default settings."""

import os
import sys
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from tables import Layout, Table

# Small, so that a file has several and a filter can pass over some.
ROW_GROUP_ROWS = 50
PANDAS_TYPES = {
    pa.int8(): pd.Int8Dtype(),
    pa.int16(): pd.Int16Dtype(),
    pa.int32(): pd.Int32Dtype(),
    pa.int64(): pd.Int64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
}


class Writers(ExitStack):
    """Starts Spark when it is first needed, and stops it on exit."""

    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self._scratch = scratch

    def write(self, table: Table, directory: Path) -> None:
        layout = table.layout
        write = {"pandas": _pandas, "pyarrow": _pyarrow, "duckdb": _duckdb, "spark": self._spark}[layout.writer]
        extension = layout.format.replace("spreadsheet", "csv")
        suffix = ".gz" if layout.codec and layout.format != "parquet" else ""
        directory.mkdir(parents=True)
        for number, batch in enumerate(table.batches):
            write(batch, layout, directory / f"batch-{number}.{extension}{suffix}")

    def _spark(self, batch: pa.Table, layout: Layout, file: Path) -> None:
        staged = self._scratch / "for-spark.parquet"
        pq.write_table(batch, staged)
        writer = self._session.read.parquet(str(staged)).write.mode("append")
        writer = writer.option("compression", layout.codec or "none")
        if layout.partition_by:
            writer = writer.partitionBy(layout.partition_by)
        if layout.delimiter:
            writer.csv(str(file.parent), header=True, sep=layout.delimiter)
        else:
            writer.save(str(file.parent), format=layout.format.replace("jsonl", "json"))

    @cached_property
    def _session(self) -> SparkSession:
        os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
        java_options = f"-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.io.tmpdir={self._scratch}"
        session = SparkSession.builder.config(
            map={
                "spark.master": "local[1]",
                "spark.driver.host": "127.0.0.1",
                "spark.driver.memory": "512m",
                "spark.driver.extraJavaOptions": java_options,
                "spark.log.level": "ERROR",
                "spark.sql.session.timeZone": "UTC",
                "spark.sql.warehouse.dir": (self._scratch / "warehouse").as_uri(),
                "spark.ui.enabled": "false",
                "spark.ui.showConsoleProgress": "false",
            }
        ).getOrCreate()
        # Spark's JVM ends when its standard input does.
        gateway: Any = session.sparkContext._gateway
        self.callback(gateway.proc.communicate)
        self.callback(session.stop)
        return session


def _pandas(batch: pa.Table, layout: Layout, file: Path) -> None:
    frame = batch.to_pandas(types_mapper=PANDAS_TYPES.get, integer_object_nulls=True)
    if layout.format == "jsonl":
        frame.to_json(file, orient="records", lines=True, date_format="iso", date_unit="us")
    elif layout.format == "spreadsheet":
        # pandas gives the comma only to floats.
        for name in (field.name for field in batch.schema if pa.types.is_decimal(field.type)):
            frame[name] = frame[name].map(lambda number: str(number).replace(".", ","), na_action="ignore")
        frame.to_csv(file, index=False, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n")
    elif layout.delimiter:
        frame.to_csv(file, index=False, sep=layout.delimiter)
    elif layout.partition_by:
        names = f"{file.stem}-{{i}}.parquet"
        frame.to_parquet(
            file.parent, compression=layout.codec, partition_cols=[layout.partition_by], basename_template=names
        )
    else:
        frame.to_parquet(file, compression=layout.codec, row_group_size=ROW_GROUP_ROWS)


def _pyarrow(batch: pa.Table, layout: Layout, file: Path) -> None:
    if layout.format != "parquet":
        with pa.output_stream(file) as stream:
            pyarrow.csv.write_csv(batch, stream, pyarrow.csv.WriteOptions(delimiter=layout.delimiter))
    elif layout.partition_by:
        names = f"{file.stem}-{{i}}.parquet"
        pq.write_to_dataset(
            batch, file.parent, [layout.partition_by], basename_template=names, compression=layout.codec
        )
    else:
        pq.write_table(batch, file, compression=layout.codec, row_group_size=ROW_GROUP_ROWS)


def _duckdb(batch: pa.Table, layout: Layout, file: Path) -> None:
    options = {"parquet": "FORMAT parquet", "jsonl": "FORMAT json"}.get(layout.format)
    options = options or f"FORMAT csv, DELIMITER '{layout.delimiter}'"
    options += f", COMPRESSION {layout.codec or 'uncompressed'}"
    if layout.partition_by:
        options += f", PARTITION_BY ({layout.partition_by}), FILENAME_PATTERN '{file.name.split('.')[0]}-{{i}}'"
        options += ", OVERWRITE_OR_IGNORE"
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("SET TimeZone = 'America/St_Johns'")
        connection.register("batch", batch)
        connection.execute(f"COPY batch TO '{file.parent if layout.partition_by else file}' ({options})")
