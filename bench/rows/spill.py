"""Jobs over ten times the workers' total memory: how large the workers grow, and how the time grows with the data."""

from collections.abc import Iterator
from pathlib import Path

from comparison import timed
from data import mebibytes
from fingerprints import of_lines, of_output
from report.results import Measurement, within
from rows.growth import TENTH
from settings import DATANODES
from systems import duck
from systems.dfs import DFS, Cluster, running
from systems.processes import BenchError, memory_mib
from systems.store import input_path
from workbench import Bench

BUDGET_MIB = 128
TIMES_THE_BUDGET = 10
TARGET_GROWTH = 15
TARGET_BUDGETS = 1.5

COLUMNS = {"id": "bigint", "visitor": "text", "amount": "int", "note": "text"}
QUERIES = {
    "total sort": "SELECT * FROM input ORDER BY visitor, id",
    "join": "SELECT a.id, b.visitor, a.note FROM input a JOIN input b ON a.id + 1 = b.id",
    "GROUP BY": "SELECT visitor, count(*) AS visits, sum(amount) AS spent, min(note) AS note FROM input GROUP BY 1",
}


def spill(bench: Bench) -> Iterator[Measurement]:
    """Each query runs once, on a cluster that was just started, so that the workers' peaks are its own."""
    size = bench.data.scaled(TIMES_THE_BUDGET * DATANODES * BUDGET_MIB << 20)
    files = {TENTH: bench.data.visits(size // 10), DFS: bench.data.visits(size)}
    with bench.scratch() as scratch:
        for title, query in QUERIES.items():
            with running(bench.program, scratch, f"--memory={BUDGET_MIB}m") as cluster:
                allowed = round(TARGET_BUDGETS * BUDGET_MIB + largest_worker_mib(cluster))
                times = {name: [checked_seconds(cluster, query, file)] for name, file in files.items()}
                yield Measurement(f"{title}, {mebibytes(files[DFS])}", "s", times, {TENTH: within(TARGET_GROWTH)})
                peak = {DFS: [largest_worker_mib(cluster)]}
                yield Measurement(f"{title}, the largest worker", "MiB", peak, limit=allowed)


def largest_worker_mib(cluster: Cluster) -> float:
    return max(memory_mib(pid, "VmHWM") for pid in cluster.pids("worker").values())


def checked_seconds(cluster: Cluster, query: str, file: Path) -> float:
    columns = [f"{name} {kind}" for name, kind in COLUMNS.items()]
    path = input_path(file)
    if not cluster.exists(path):
        # One replica, to spare the disk.
        cluster.run("put", "--replication=1", file, path)
    source = {"path": path, "format": "csv", "columns": columns}
    seconds, _ = timed(lambda: cluster.run_job({"input": source, "sql": query, "output": "/out"}))
    if of_output(cluster.cat_directory_command("/out", "part-"), of_lines) != fingerprint_by_duckdb(query, file):
        raise BenchError(f"{query}: dfs and DuckDB gave different rows")
    cluster.delete("/out")
    return seconds


def fingerprint_by_duckdb(query: str, file: Path) -> object:
    with duck.connect() as connection:
        connection.read_csv(file, columns=COLUMNS, header=False, auto_detect=False).create_view("input")
        rows = query.partition(" ORDER BY")[0]
        return connection.execute(f"SELECT count(*), sum(hash(concat_ws('\t', *COLUMNS(*)))) FROM ({rows})").fetchall()
