"""TPC-H's 22 queries on Parquet files, one after another."""

import json
import math
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from comparison import Candidate, Comparison, row
from data import Data, cached
from report.results import ahead, within
from systems import duck
from systems.dfs import DFS, Cluster
from systems.duck import DUCKDB
from systems.hadoop import Hadoop
from systems.processes import run
from systems.spark import SPARK, Spark
from tools import ROOT
from workbench import Bench

# These have fewer than 20,000 rows at scale 1, so a user would cache them.
SMALL_TABLES = ["nation", "region", "supplier"]
ANSWERS = "/answers"

Rows = list[list[str]]


@row
def tpch(bench: Bench, data: Data) -> Comparison:
    directory = generated(data, lambda: bench.example("dfs-tpch", "generate"))
    expected = cache(lambda: answers(directory))

    def candidate(store: Cluster | Hadoop, answer: Callable[[str, str], object]) -> Candidate:
        def verify(_: object) -> bool:
            with bench.scratch() as scratch:
                store.get(ANSWERS, scratch / "answers")
                return all(same_rows(name, read(scratch / "answers" / name), rows) for name, rows in expected().items())

        return Candidate(
            run=lambda: [answer(sql, f"{ANSWERS}/{name}") for name, sql in queries(directory).items()],
            verify=verify,
            reset=lambda: store.delete(ANSWERS),
        )

    candidates = {DFS: candidate(bench.dfs, on_dfs(bench.dfs, directory))}
    if SPARK in bench.peers:
        candidates[SPARK] = candidate(bench.hadoop, on_spark(bench.spark, directory))
    candidates[DUCKDB] = Candidate(lambda: answers(directory), None)
    return Comparison(f"TPC-H, scale {data.scale:g}, Parquet, all 22", candidates, {SPARK: ahead(3), DUCKDB: within(2)})


def on_dfs(dfs: Cluster, directory: Path) -> Callable[[str, str], object]:
    stored = dfs.stored(directory)
    sources: dict[str, dict[str, object]] = {"tables": {}, "cache": {}}
    for file in directory.glob("*.parquet"):
        source = {"path": f"{stored}/{file.name}", "format": "parquet"}
        sources["cache" if file.stem in SMALL_TABLES else "tables"][file.stem] = source
    return lambda sql, output: dfs.run_job({**sources, "sql": sql, "output": output})


def on_spark(spark: Spark, directory: Path) -> Callable[[str, str], object]:
    stored = spark.hdfs.stored(directory)
    for file in directory.glob("*.parquet"):
        spark.define(file.stem, f"USING parquet OPTIONS (path '{stored}/{file.name}')")
    return lambda sql, output: spark.write(sql, output, "\t")


def record_answers(cache: Path, generator: Callable[[], Path]) -> None:
    """Rewrites the answers that the tests compare with, one row on a line."""
    listed = (
        f'"{name}": [' + ",".join(f"\n  {json.dumps(row)}" for row in rows) + "]"
        for name, rows in answers(generated(Data(cache, 0.01), generator)).items()
    )
    (ROOT / "integration-tests/jobs/tpch/answers.json").write_text("{\n" + ",\n".join(listed) + "\n}\n")


def generated(data: Data, generator: Callable[[], Path]) -> Path:
    """The directory that holds the queries, and a Parquet file for each table."""

    def write(directory: Path) -> None:
        run([generator(), str(data.scale), directory])
        with duck.connect() as connection:
            connection.execute("SET preserve_insertion_order = true")
            for file in directory.glob("*.csv"):
                columns = dict(column.split() for column in file.with_suffix(".columns").read_text().split(", "))
                connection.read_csv(file, columns=columns, header=False).write_parquet(
                    str(file.with_suffix(".parquet"))
                )
                file.unlink()

    return cached(data.path("tpch"), write)


def queries(directory: Path) -> dict[str, str]:
    return {file.stem: file.read_text() for file in sorted(directory.glob("q*.sql"))}


def answers(directory: Path) -> dict[str, Rows]:
    with duck.connect() as connection:
        for file in directory.glob("*.parquet"):
            connection.read_parquet(str(file)).create_view(file.stem)
        return {
            name: [["" if value is None else str(value) for value in row] for row in connection.sql(sql).fetchall()]
            for name, sql in queries(directory).items()
        }


def read(output: Path) -> Rows:
    return [line.split("\t") for part in sorted(output.glob("part-*")) for line in part.read_text().splitlines()]


def same_rows(name: str, ours: Rows, theirs: Rows) -> bool:
    same = [*map(len, ours)] == [*map(len, theirs)] and all(
        all(map(same_value, our, their)) for our, their in zip(ours, theirs, strict=True)
    )
    if not same:
        print(f"{name} differs", file=sys.stderr)
    return same


def same_value(ours: str, theirs: str) -> bool:
    """DuckDB divides decimals in floating point, and the others keep at least six exact places."""
    try:
        return math.isclose(float(ours), float(theirs), rel_tol=1e-14, abs_tol=2e-6)
    except ValueError:
        return ours == theirs
