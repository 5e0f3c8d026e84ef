"""Whether ten times the data, the files or the tasks takes at most twelve times as long."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from comparison import Candidate, Comparison, measure, warm_up
from data import Data
from reference import OUTPUT, Reference
from report.results import Measurement, within
from rows.jobs import sort_candidate, sort_reference
from rows.storage import SMALL_FILES
from systems import duck
from systems.dfs import DFS
from systems.processes import BenchError, memory_mib
from workbench import Bench

TENTH = "a tenth of it"
TARGET = within(12)
TASKS = 100_000


def of_data(bench: Bench) -> Iterator[Measurement]:
    title = f"total sort, {bench.data.order_count:,} rows"
    yield measure_growth(bench, title, lambda data: sort_candidate(bench.dfs, data, sort_reference(bench, data)))


def of_files(bench: Bench) -> Iterator[Measurement]:
    dfs = bench.dfs

    def put_and_count(data: Data) -> Candidate:
        files = data.small_files(data.scaled(SMALL_FILES))

        def work() -> None:
            dfs.put(files, "/files")
            dfs.run_job(line_count_spec("/files"))

        def reset() -> None:
            dfs.delete(OUTPUT)
            dfs.delete("/files")

        return replace(line_count_reference(bench, files / "*").job_candidate(dfs, work), reset=reset)

    yield measure_growth(bench, f"`put` and a job, {bench.data.scaled(SMALL_FILES):,} files", put_and_count)


def of_tasks(bench: Bench) -> Iterator[Measurement]:
    """Each task has only a few lines to count, so that the time is that of scheduling, starting and ending it."""
    dfs = bench.dfs

    def count_in_tiny_splits(data: Data) -> Candidate:
        text = data.tenth().text()
        tasks = data.scaled(TASKS)
        spec = line_count_spec({"path": dfs.stored(text), "split_size": text.stat().st_size // tasks})

        def work() -> None:
            if not math.isclose(ran := dfs.run_job(spec)["map_tasks"], tasks, rel_tol=0.01, abs_tol=1):
                raise BenchError(f"the job had {ran} map tasks, and should have had {tasks}")

        return line_count_reference(bench, text).job_candidate(dfs, work)

    yield measure_growth(bench, f"a job of {bench.data.scaled(TASKS):,} tasks", count_in_tiny_splits)
    [scheduler] = dfs.pids("scheduler").values()
    yield Measurement("the scheduler's peak memory after that job", "MiB", {DFS: [memory_mib(scheduler, "VmHWM")]})


def measure_growth(bench: Bench, title: str, candidate: Callable[[Data], Candidate]) -> Measurement:
    tenth = candidate(bench.data.tenth())
    warm_up(Comparison(title, {TENTH: tenth}))
    return measure(Comparison(title, {TENTH: tenth, DFS: candidate(bench.data)}, {TENTH: TARGET}), bench.repeats)


def line_count_spec(source: object) -> dict[str, object]:
    return {"input": source, "sql": "SELECT count(*) FROM input", "output": OUTPUT}


def line_count_reference(bench: Bench, files: Path) -> Reference:
    query = f"SELECT count(*) FROM read_csv($files, {duck.LINES})"
    return Reference(query, {"files": files}, bench.work / "result", "\t")
