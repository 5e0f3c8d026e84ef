"""Resident memory, as Linux accounts for it."""

import os
import sys
import time
from array import array
from collections.abc import Iterator
from mmap import PAGESIZE
from pathlib import Path

from report.results import Measurement, ahead
from systems.dfs import DFS
from systems.hadoop import HDFS
from systems.processes import Command, memory_mib, run
from workbench import Bench

TARGET_MIB = 100
SECONDS_BETWEEN_SAMPLES = 2
PRESENT_FILE_PAGE = 1 << 63 | 1 << 61

# A child inherits its parent's peak RSS, and this process is large. So a bare interpreter starts the child, and no
# figure is lower than that interpreter's own few MiB.
REPORT_PEAK = """
import os, sys
discard_output = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=discard_output), 0)
print(usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def idle(bench: Bench) -> Iterator[Measurement]:
    """Measures servers that have had no work yet, so this row must come first."""
    summed: dict[str, list[float]] = {store.name: [] for store in bench.stores}
    together: dict[str, list[float]] = {store.name: [] for store in bench.stores}
    for _ in range(bench.repeats.runs):
        time.sleep(SECONDS_BETWEEN_SAMPLES)
        for store in bench.stores:
            pids = store.storage_pids()
            summed[store.name].append(sum(memory_mib(pid, "VmRSS") for pid in pids))
            own = sum(memory_mib(pid, "RssAnon") for pid in pids)
            together[store.name].append(
                own + len({page for pid in pids for page in file_pages(pid)}) * PAGESIZE / 2**20
            )
    yield Measurement("idle memory of the storage servers", "MiB", summed, {HDFS: ahead(10)})
    yield Measurement("the same, counting a shared page once", "MiB", together, {})


def file_pages(pid: int) -> Iterator[tuple[str, int]]:
    """The resident pages that a process maps from files, each as its file's inode and its place there."""
    with Path(f"/proc/{pid}/pagemap").open("rb", buffering=0) as pagemap:
        for mapping in Path(f"/proc/{pid}/maps").read_text().splitlines():
            addresses, _, offset, device, inode = mapping.split()[:5]
            if inode != "0":
                first, end = (int(address, 16) // PAGESIZE for address in addresses.split("-"))
                entries = array("Q", os.pread(pagemap.fileno(), 8 * (end - first), 8 * first))
                for page, entry in enumerate(entries, int(offset, 16) // PAGESIZE):
                    if entry & PRESENT_FILE_PAGE == PRESENT_FILE_PAGE:
                        yield f"{device} {inode}", page


def peaks(bench: Bench) -> Iterator[Measurement]:
    """The client's peaks for one file each way, and each DataNode's since it started."""
    dfs = bench.dfs
    mebibytes = {
        "client, `put`": command_peak(dfs.command("put", bench.data.text(), "/copy")),
        "client, `cat`": command_peak(dfs.cat_command("/copy")),
        **{name: memory_mib(pid, "VmHWM") for name, pid in dfs.pids("datanode").items()},
    }
    dfs.delete("/copy")
    for name, peak in mebibytes.items():
        yield Measurement(name, "MiB", {DFS: [peak]}, limit=TARGET_MIB)


def command_peak(command: Command) -> float:
    return int(run([sys.executable, "-I", "-S", "-c", REPORT_PEAK, *command])) / 1024
