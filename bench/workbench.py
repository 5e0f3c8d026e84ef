"""The systems that rows use. Each starts when a row first needs it, and is reused by later rows."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import duckdb

import tools
from data import Data
from systems.dfs import DFS, Cluster, running
from systems.duck import DUCKDB
from systems.hadoop import HDFS, MAPREDUCE, Hadoop
from systems.processes import Daemons, run
from systems.seaweedfs import SEAWEEDFS, SeaweedFs
from systems.spark import SPARK, Spark
from systems.store import Store

# The optional peers. DuckDB is not one, because its answers are the reference.
PEERS = [HDFS, MAPREDUCE, SPARK, SEAWEEDFS]


@dataclass(frozen=True)
class Repeats:
    runs: int
    # A system whose first run takes more seconds than this is not run again.
    once_if_over: float


class Bench(ExitStack):
    def __init__(self, program_override: Path | None, data: Data, repeats: Repeats, peers: list[str]) -> None:
        super().__init__()
        self.program_override = program_override
        self.data = data
        self.repeats = repeats
        self.peers = peers
        self.program = program_override or tools.build("--bin=dfs")
        self.versions = {DFS: run([self.program, "--version"]).split()[1], DUCKDB: duckdb.__version__}
        self.work = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="run-", dir=data.directory)))

    @cached_property
    def dfs(self) -> Cluster:
        return self.enter_context(running(self.program, self.work / "dfs"))

    @cached_property
    def hadoop(self) -> Hadoop:
        hadoop = Hadoop(self._daemons("hadoop"))
        self.versions["Hadoop"] = hadoop.version
        return hadoop

    @cached_property
    def spark(self) -> Spark:
        hdfs = self.hadoop
        spark = Spark(self._daemons("spark"), hdfs)
        self.versions[SPARK] = spark.version
        return spark

    @cached_property
    def stores(self) -> list[Store]:
        stores: list[Store] = [self.dfs]
        if HDFS in self.peers:
            stores.append(self.hadoop)
        if SEAWEEDFS in self.peers and (weed := tools.weed()):
            seaweedfs = SeaweedFs(self._daemons("seaweedfs"), weed)
            self.versions[SEAWEEDFS] = seaweedfs.version
            stores.append(seaweedfs)
        elif SEAWEEDFS in self.peers:
            print("SeaweedFS is left out: `weed` is not on PATH, and micromamba did not install it", file=sys.stderr)
        return stores

    def example(self, package: str, name: str) -> Path:
        return tools.example(self.program_override, package, name)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.work) as directory:
            yield Path(directory)

    def _daemons(self, name: str) -> Daemons:
        return self.enter_context(Daemons(Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.work))))
