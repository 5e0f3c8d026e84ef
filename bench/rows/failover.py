"""How long writes pause when the leader of three NameNodes dies, or hangs."""

import json
import os
import signal
import time
from collections.abc import Iterator

from report.results import Measurement
from systems.dfs import DFS, Cluster, running
from workbench import Bench

TARGET_SECONDS = 3
FAULTS = {"killed": signal.SIGKILL, "paused": signal.SIGSTOP}


def failover(bench: Bench) -> Iterator[Measurement]:
    for name, fault in FAULTS.items():
        times = [seconds_until_a_write(bench, fault) for _ in range(bench.repeats.runs)]
        yield Measurement(f"until a write, after the leader is {name}", "s", {DFS: times}, limit=TARGET_SECONDS)


def seconds_until_a_write(bench: Bench, fault: signal.Signals) -> float:
    """From the signal until a `dfs put` that began after it has stored a small file on three DataNodes."""
    with bench.scratch() as scratch, running(bench.program, scratch / "cluster", "--namenodes=3") as cluster:
        file = scratch / "file"
        file.write_bytes(bytes(1024))
        cluster.run("put", file, "/before")
        pid = leader(cluster)
        began = time.perf_counter()
        os.kill(pid, fault)
        cluster.run("put", file, "/after")
        return time.perf_counter() - began


def leader(cluster: Cluster) -> int:
    namenodes = json.loads(cluster.run("admin", "namenodes", "--json"))
    url = next(namenode["url"] for namenode in namenodes if namenode["role"] == "leader")
    return cluster.pids("namenode")[f"namenode-{cluster.url.split(',').index(url)}"]
