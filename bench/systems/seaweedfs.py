"""SeaweedFS: a master, three volume servers and a filer. Its client is `curl`, which starts sooner than `weed`."""

import json
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import settings
from systems.processes import CURL, Command, Daemons, free_ports, http, run, url_exists
from systems.store import Store

SEAWEEDFS = "SeaweedFS"
WHOLE_LISTING = "/?limit=100000"


class SeaweedFs(Store):
    name = SEAWEEDFS

    def __init__(self, daemons: Daemons, program: Path) -> None:
        self.daemons = daemons
        self.program = program
        self.version = run([program, "version"]).split()[2]
        self._ports = free_ports(2 * (settings.DATANODES + 2))
        port, grpc_port = self._start("master", "master", "-mdir", *settings.SEAWEEDFS_MASTER)
        master = f"-master=127.0.0.1:{port}.{grpc_port}"
        for index in range(settings.DATANODES):
            self._start(f"volume-{index}", "volume", "-dir", master)
        daemons.wait_until("SeaweedFS has its volume servers", lambda: volume_servers(port) == settings.DATANODES)
        port, _ = self._start(
            "filer", "filer", "-defaultStoreDir", master, "-localSocket=filer.sock", *settings.SEAWEEDFS_FILER
        )
        self.url = f"http://127.0.0.1:{port}"
        daemons.wait_until("SeaweedFS is ready", lambda: http(self.url))
        daemons.wait_until("SeaweedFS takes several uploads at once", self._takes_uploads)

    def _takes_uploads(self) -> bool:
        """In a filer's first seconds, one upload may close the connection to the master that the others use."""
        with TemporaryDirectory() as files:
            for number in range(settings.CONCURRENT_COPIES):
                Path(files, str(number)).write_text("first")
            self.put(Path(files), "/first")
        self.delete("/first")
        return True

    def _start(self, name: str, role: str, directory_flag: str, *flags: str) -> tuple[int, int]:
        directory = self.daemons.directory / name
        port = self._ports.pop()
        grpc_port = self._ports.pop()
        directory.mkdir()
        address = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-port={port}", f"-port.grpc={grpc_port}"]
        self.daemons.start(
            name, [self.program, "-logtostderr", role, f"{directory_flag}={directory}", *address, *flags]
        )
        return port, grpc_port

    def put(self, source: Path, path: str) -> None:
        targets = {file: f"{path}/{file.name}" for file in source.iterdir()} if source.is_dir() else {source: path}
        uploads = (
            f'upload-file = "{file}"\nurl = "{self.url}{target}?{settings.SEAWEEDFS_UPLOAD}"'
            for file, target in targets.items()
        )
        at_once = ["--parallel", "--parallel-immediate", "--parallel-max", str(settings.CONCURRENT_COPIES)]
        run([*self._curl(uploads), *at_once, "--header", "Expect:"])

    def cat_command(self, path: str) -> Command:
        return [*CURL, self.url + path]

    def cat_directory_command(self, directory: str, prefix: str = "") -> Command:
        return self._curl(
            f'url = "{self.url}{directory}/{name}"' for name in self.ls(directory) if name.startswith(prefix)
        )

    def ls(self, directory: str) -> list[str]:
        listing = json.loads(
            run([*self.cat_command(directory + WHOLE_LISTING), "--header", "Accept: application/json"])
        )
        return [PurePosixPath(entry["FullPath"]).name for entry in listing["Entries"]]

    def exists(self, path: str) -> bool:
        return url_exists(f"{self.url}{path}?metadata=true")

    def delete(self, path: str) -> None:
        # Marking the chunks as deleted would go on in the background, and free no space.
        http(f"{self.url}{path}?recursive=true&skipChunkDeletion=true", "DELETE")

    def storage_pids(self) -> list[int]:
        return [process.pid for process in self.daemons.started.values()]

    def _curl(self, transfers: Iterable[str]) -> Command:
        config = self.daemons.directory / "transfers"
        config.write_text("\n".join(transfers))
        return [*CURL, "--config", config]


def volume_servers(master_port: int) -> int:
    centres = http(f"http://127.0.0.1:{master_port}/dir/status")["Topology"]["DataCenters"] or []
    return sum(len(rack["DataNodes"] or []) for centre in centres for rack in centre["Racks"] or [])
