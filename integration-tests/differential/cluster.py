"""Starts `dfs up` on free loopback ports, puts files there, and runs jobs."""

import itertools
import json
import posixpath
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.error import HTTPError

import pyarrow as pa
import pyarrow.parquet as pq

DEADLINE_SECONDS = 120


class JobFailed(Exception):
    """A job was refused, or failed. Holds the message that its user would see."""


class Cluster:
    def __init__(self, program: Path, address: str) -> None:
        self._program, self._address = program, address
        self._http = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self._outputs = (f"/results/{number}" for number in itertools.count())

    def put(self, local: Path, path: str, block_size: int) -> None:
        self._call("PUT", f"/webhdfs/v1{posixpath.dirname(path)}?op=MKDIRS&user.name=dfs")
        command = [str(self._program), "put", f"--block-size={block_size}", "--replication=1", str(local), path]
        subprocess.run(command, env={"DFS_NAMENODE": self._address, "HADOOP_USER_NAME": "dfs"}, check=True)

    def remove(self, path: str) -> None:
        self._call("DELETE", f"/webhdfs/v1{path}?op=DELETE&recursive=true&user.name=dfs")

    def query(self, spec: dict[str, Any]) -> list[pa.Table]:
        """Runs a job that writes Parquet, and gives its parts in order."""
        output = next(self._outputs)
        self.run(spec | {"output": {"path": output, "format": "parquet"}})
        listing = json.loads(self._call("GET", f"/webhdfs/v1{output}?op=LISTSTATUS&user.name=dfs"))
        names = [entry["pathSuffix"] for entry in listing["FileStatuses"]["FileStatus"]]
        urls = [f"/webhdfs/v1{output}/{name}?op=OPEN&user.name=dfs" for name in names if name.startswith("part-")]
        parts = [self._call("GET", url) for url in urls]
        self.remove(output)
        return [pq.ParquetFile(pa.BufferReader(part)).read(use_threads=False) for part in parts]

    def run(self, spec: dict[str, Any]) -> None:
        try:
            report = json.loads(self._call("POST", "/api/v1/jobs", json.dumps(spec, ensure_ascii=False).encode()))
        except HTTPError as refusal:
            raise JobFailed(json.load(refusal)["message"]) from None
        deadline = time.monotonic() + DEADLINE_SECONDS
        while report["state"] == "running":
            if time.monotonic() > deadline:
                self._call("DELETE", f"/api/v1/jobs/{report['id']}")
                raise JobFailed(f"still running after {DEADLINE_SECONDS} s")
            report = json.loads(self._call("GET", f"/api/v1/jobs/{report['id']}?wait=10s"))
        if report["state"] != "succeeded":
            raise JobFailed(report["error"])

    def _call(self, method: str, route: str, body: bytes | None = None) -> bytes:
        request = urllib.request.Request(self._address + route, body, method=method)
        with self._http.open(request, timeout=DEADLINE_SECONDS) as response:
            return bytes(response.read())


@contextmanager
def up(program: Path, directory: Path) -> Iterator[Cluster]:
    manifest = directory / "cluster.json"
    command = [str(program), "up", f"--dir={directory}", "--port=0", "--rpc-port=0", "--datanodes=2", "--slots=2"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + DEADLINE_SECONDS
            while not manifest.exists():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("dfs up did not start")
                time.sleep(0.05)
            yield Cluster(program, json.loads(manifest.read_text())["namenode"])
        finally:
            process.terminate()
