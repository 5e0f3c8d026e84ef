"""Calls to the NameNode from 32 clients at once, each system through its own library in one warm process."""

import getpass
from collections.abc import Iterator

from comparison import Candidate, Comparison, measure, warm_up
from report.results import Measurement, ahead
from systems.hadoop import HDFS
from systems.processes import Daemons, LineRpc
from systems.store import Store
from workbench import Bench

CLIENTS = 32
# For each client.
CREATES = 400
STATS = 3_000


def create_and_stat(bench: Bench) -> Iterator[Measurement]:
    with bench.scratch() as scratch, Daemons(scratch) as daemons:
        ours = [str(bench.example("dfs-client", "namespace_load")), bench.dfs.url, getpass.getuser(), str(CLIENTS)]
        loads: list[tuple[Store, LineRpc]] = [(bench.dfs, daemons.start_interactive("dfs-clients", ours))]
        if HDFS in bench.peers:
            loads.append((bench.hadoop, bench.hadoop.namespace_load(daemons, CLIENTS)))
        files = bench.data.scaled(CREATES)
        stats = bench.data.scaled(STATS)

        candidates = {store.name: create_candidate(store, ask, files) for store, ask in loads}
        create = Comparison(f"create and close, {CLIENTS} clients", candidates, {HDFS: ahead(3)}, calls=CLIENTS * files)
        # The JIT needs thousands of calls, so these warm up at full size.
        warm_up(create)
        yield measure(create, bench.repeats)

        for candidate in create.candidates.values():
            candidate.run()
        candidates = {store.name: stat_candidate(ask, files, stats) for store, ask in loads}
        stat = Comparison(f"stat, {CLIENTS} clients", candidates, {HDFS: ahead(1)}, calls=CLIENTS * stats)
        warm_up(stat)
        yield measure(stat, bench.repeats)
        for candidate in create.candidates.values():
            candidate.reset()


def create_candidate(store: Store, ask: LineRpc, files: int) -> Candidate:
    return Candidate(
        run=lambda: ask(f"create /empty {files} {files}"),
        verify=lambda _: ask(f"stat /empty {files} {files}") == str(CLIENTS * files),
        reset=lambda: store.delete("/empty"),
    )


def stat_candidate(ask: LineRpc, files: int, calls: int) -> Candidate:
    return Candidate(lambda: ask(f"stat /empty {files} {calls}"), lambda found: found == str(CLIENTS * calls))
