"""Compares dfs with DuckDB on tables and queries drawn from a seed. See docs/testing-sql.md."""

import argparse
import itertools
import json
import secrets
import signal
import sys
import tempfile
import textwrap
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

from cluster import Cluster, JobFailed, up
from judge import Finding, Judge
from queries import draw_query, read_back
from tables import WRITERS, Layout, Table, draw_table
from writers import Writers

# A round has a table from each writer.
QUERIES_PER_ROUND = 40
BLOCK_SIZES = [8 << 10, 16 << 10, 64 << 10]
PLAIN = Layout("pyarrow", "parquet", codec=None, partition_by=None, declared=False)


class Run:
    def __init__(self, seed: int, cluster: Cluster, writers: Writers, scratch: Path) -> None:
        self.judge = Judge(cluster)
        self.tables: list[Table] = []
        self._seed, self._cluster, self._writers, self._scratch = seed, cluster, writers, scratch

    def findings(self, numbers: Iterable[int]) -> Iterator[tuple[int, Finding]]:
        """A query and its tables depend only on the seed and its number, so that one can be replayed alone."""
        for round_, in_round in itertools.groupby(numbers, lambda number: number // QUERIES_PER_ROUND):
            yield from ((round_ * QUERIES_PER_ROUND, finding) for finding in self._new_tables(round_))
            for number in in_round:
                query = draw_query(number, self.tables, Random(f"{self._seed} query {number}"))
                yield from ((number, finding) for finding in self.judge.judge(query))

    def _new_tables(self, round_: int) -> Iterator[Finding]:
        self._cluster.remove("/tables")
        random = Random(f"{self._seed} round {round_}")
        self.tables = [draw_table(f"t{number}", writer, random) for number, writer in enumerate(WRITERS)]
        for table in self.tables:
            block_size = random.choice(BLOCK_SIZES)
            self._store(table, f"{round_}-{table.name}", block_size)
            if findings := self.judge.judge(read_back(table, f"{table.layout.format} by {table.layout.writer}")):
                yield from findings
                # Otherwise every query of the round would find the same fault again.
                self._store(replace(table, layout=PLAIN, batches=[table.rows]), f"{round_}-{table.name}b", block_size)
        yield from self._rewrite(random.choice(self.tables), random)

    def _rewrite(self, table: Table, random: Random) -> Iterator[Finding]:
        """Has a job copy a table, and reads the copy by its path and format alone."""
        original = self.judge.sources[table.name]
        output = {"path": "/tables/copy", "format": random.choice(["parquet", "jsonl", "csv"])}
        if output["format"] == "csv" and table.layout.format == "parquet":
            output["format"] = "jsonl"
        options = {"compression": random.choice(["none", "zstd"]), "partition_by": random.choice([[], ["k"], ["g"]])}
        query = read_back(table, f"{output['format']} by dfs")
        try:
            self._cluster.run({"input": original, "output": output | options})
        except JobFailed as error:
            yield Finding("error", replace(query, columns=[]), f"copying it with {options}: {error}")
            return
        self.judge.sources[table.name] = output
        yield from self.judge.judge(query)
        self.judge.sources[table.name] = original

    def _store(self, table: Table, name: str, block_size: int) -> None:
        self._writers.write(table, self._scratch / "tables" / name)
        self._cluster.put(self._scratch / "tables" / name, f"/tables/{name}", block_size)
        self.judge.add(table, _source(table, f"/tables/{name}"))


def _source(table: Table, path: str) -> dict[str, Any]:
    layout = table.layout
    source: dict[str, Any] = {"path": path, "format": layout.dfs_format}
    if layout.declared:
        source["columns"] = [f"{column.name} {column.sql_type}" for column in table.columns]
        if layout.delimiter:
            source["header"] = True
    return source


def _print(finding: Finding, run: Run, replay: str) -> None:
    query = finding.query
    lines = [
        finding.details,
        f"job:    {json.dumps(query.spec(run.judge.sources), ensure_ascii=False)}",
        f"DuckDB: {query.sql.duckdb}",
        *(f"table {table}" for table in run.tables if table.name in query.tables),
        f"replay: {replay}",
    ]
    print(f"\nFINDING {finding.kind}\n" + textwrap.indent("\n".join(lines), "    "), flush=True)


def _numbers(options: argparse.Namespace) -> Iterable[int]:
    if options.replay is not None:
        return [options.replay]
    if options.minutes is None:
        return range(options.queries)
    deadline = time.monotonic() + options.minutes * 60
    return itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count())


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="integration-tests/differential/run", description=__doc__)
    parser.add_argument("dfs", type=Path, help="the binary to test")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="by default, a new one")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new directory, to keep the tables' files in")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--queries", type=int, default=200, help="how many to draw (200)")
    length.add_argument("--minutes", type=float, help="draw queries for this long")
    length.add_argument("--replay", type=int, metavar="NUMBER", help="run only the query of this number")
    return parser.parse_args()


def main() -> int:
    options = _options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"seed {options.seed}", flush=True)
    kinds: Counter[str] = Counter()
    with (
        tempfile.TemporaryDirectory(prefix="dfs-differential-") as scratch,
        up(options.dfs.resolve(), Path(scratch, "cluster")) as cluster,
        Writers(Path(scratch)) as writers,
    ):
        run = Run(options.seed, cluster, writers, (options.keep or Path(scratch)).resolve())
        for number, finding in run.findings(_numbers(options)):
            kinds[finding.kind] += 1
            if kinds[finding.kind] == 1:
                replay = f"integration-tests/differential/run {options.dfs} --seed {options.seed} --replay {number}"
                _print(finding, run, replay)
    print(*(f"{count:6}  {kind}" for kind, count in kinds.most_common()), sep="\n")
    counts = ", ".join(f"{count} {what}" for what, count in run.judge.counts.items())
    print(f"seed {options.seed}: {counts}; {kinds.total()} findings of {len(kinds)} kinds")
    return 1 if kinds else 0


if __name__ == "__main__":
    sys.exit(main())
