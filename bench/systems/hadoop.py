"""Hadoop's own NameNode and DataNodes, each a JVM, with its shell and MapReduce."""

import getpass
import os
from collections.abc import Mapping
from pathlib import Path
from xml.sax.saxutils import escape

import settings
from systems.dfs import names_in_listing
from systems.processes import Command, Daemons, LineRpc, free_ports, http, run, url_exists, wait_until
from systems.store import Store
from tools import PROGRAMS, compat_dependency

HDFS, MAPREDUCE = "HDFS", "MapReduce"
SERVERS = "org.apache.hadoop.hdfs.server"
# The tests' jars bring settings of their own, and every jar makes a JVM slower to start.
ONLY_FOR_TESTS = ["-tests.jar", "junit", "opentest4j", "mockito", "assertj", "byte-buddy", "objenesis"]
LOGGING = """
log4j.rootLogger=ERROR,stderr
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.Target=System.err
log4j.appender.stderr.layout=org.apache.log4j.SimpleLayout
"""


class Hadoop(Store):
    name = HDFS

    def __init__(self, daemons: Daemons) -> None:
        self.daemons = daemons
        self.directory = daemons.directory
        jars = [
            jar for jar in compat_dependency("classpath").split(":") if not any(word in jar for word in ONLY_FOR_TESTS)
        ]
        self.version = next(Path(jar).parent.name for jar in jars if "/hadoop-hdfs/" in jar)
        self.classes = self.directory / "classes"
        self.classpath = ":".join([str(self.classes), *jars])
        rpc_port, self.http_port = free_ports(2)
        self.url = f"hdfs://127.0.0.1:{rpc_port}"
        self._configure()
        self._start()

    def _configure(self) -> None:
        locations = {
            "fs.defaultFS": self.url,
            "hadoop.tmp.dir": self.directory / "tmp",
            "mapreduce.jobtracker.staging.root.dir": self.directory / "staging",
            "dfs.namenode.name.dir": (self.directory / "names").as_uri(),
            "dfs.namenode.http-address": f"127.0.0.1:{self.http_port}",
            "dfs.datanode.hostname": "127.0.0.1",
            **{f"dfs.datanode.{port}": "127.0.0.1:0" for port in ["address", "ipc.address", "http.address"]},
        }
        # The daemons need these to exist, and Maven's jars leave their web pages out.
        for pages in ["hdfs", "datanode", "static"]:
            (self.classes / "webapps" / pages).mkdir(parents=True)
        (self.classes / "core-site.xml").write_text(as_xml(locations | settings.HDFS | settings.MAPREDUCE))
        # Hadoop reads these after hdfs-default.xml and mapred-default.xml, which would otherwise override
        # core-site.xml.
        for name in ["hdfs-site.xml", "mapred-site.xml"]:
            (self.classes / name).symlink_to("core-site.xml")
        (self.classes / "log4j.properties").write_text(LOGGING)
        javac = ["javac", *(f"-J{flag}" for flag in settings.SHELL_JVM), "-proc:none", "-classpath", self.classpath]
        run([*javac, "-d", self.classes, *PROGRAMS.glob("*.java")])

    def _start(self) -> None:
        namenode = f"{SERVERS}.namenode.NameNode"
        datanode = f"{SERVERS}.datanode.DataNode"
        run(self._java(settings.SHELL_JVM, namenode, "-format", "-nonInteractive"))
        self.servers = [self.daemons.start("namenode", self._java(settings.NAMENODE_JVM, namenode))]
        for index in range(settings.DATANODES):
            disk = f"-Ddfs.datanode.data.dir={self.directory}/data-{index}"
            self.servers += [self.daemons.start(f"datanode-{index}", self._java(settings.DATANODE_JVM, datanode, disk))]
        state = f"http://127.0.0.1:{self.http_port}/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState"
        self.daemons.wait_until(
            "HDFS is ready", lambda: http(state)["beans"][0]["NumLiveDataNodes"] == settings.DATANODES
        )

    def _java(self, flags: list[str], main: str, *arguments: str | Path) -> Command:
        return ["java", *flags, f"-Djava.io.tmpdir={self.directory}", "-classpath", self.classpath, main, *arguments]

    def command(self, *arguments: str | Path) -> Command:
        """What `hdfs dfs` starts."""
        return self._java(settings.SHELL_JVM, "org.apache.hadoop.fs.FsShell", *arguments)

    def run_job(self, main: str, *arguments: str) -> None:
        run(self._java(settings.MAPREDUCE_JVM, main, *arguments), cwd=self.directory)

    def namespace_load(self, daemons: Daemons, clients: int) -> LineRpc:
        load = self._java(settings.CLIENT_JVM, "NamespaceLoad", self.url, getpass.getuser(), str(clients))
        return daemons.start_interactive("hdfs-clients", load)

    def put(self, source: Path, path: str) -> None:
        run(self.command("-put", *settings.HDFS_PUT, source, path))

    def get(self, path: str, target: Path) -> None:
        run(self.command("-get", path, target))

    def cat_command(self, path: str) -> Command:
        return self.command("-cat", path)

    def cat_directory_command(self, directory: str, prefix: str = "") -> Command:
        return self.cat_command(f"{directory}/{prefix}*")

    def ls(self, directory: str) -> list[str]:
        return names_in_listing(run(self.command("-ls", directory)))

    def exists(self, path: str) -> bool:
        return url_exists(self._webhdfs(path, "GETFILESTATUS"))

    def delete(self, path: str) -> None:
        http(self._webhdfs(path, "DELETE&recursive=true"), "DELETE")
        wanted = http(self._webhdfs("/", "GETCONTENTSUMMARY"))["ContentSummary"]["spaceConsumed"]
        wait_until("HDFS has deleted its replicas", lambda: self._holds_at_most(wanted))

    def storage_pids(self) -> list[int]:
        return [server.pid for server in self.servers]

    def _holds_at_most(self, size: int) -> bool:
        try:
            replicas = (file for file in self.directory.glob("data-*/**/blk_*") if not file.suffix)
            return sum(map(os.path.getsize, replicas)) <= size
        except FileNotFoundError:
            return False

    def _webhdfs(self, path: str, operation: str) -> str:
        """For untimed calls, because WebHDFS needs no new JVM."""
        return f"http://127.0.0.1:{self.http_port}/webhdfs/v1{path}?user.name={getpass.getuser()}&op={operation}"


def as_xml(properties: Mapping[str, object]) -> str:
    entries = (f"<name>{name}</name><value>{escape(str(value))}</value>" for name, value in properties.items())
    return "<configuration>" + "".join(f"<property>{entry}</property>" for entry in entries) + "</configuration>"
