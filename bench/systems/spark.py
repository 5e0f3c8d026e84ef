"""One Spark session on the real HDFS, which stays warm from row to row."""

import json
import shlex

import settings
from systems.hadoop import Hadoop
from systems.processes import Command, Daemons, wait_until
from tools import PROGRAMS, compat_dependency

SPARK = "Spark"


class Spark:
    def __init__(self, daemons: Daemons, hdfs: Hadoop) -> None:
        self.hdfs = hdfs
        directory = daemons.directory
        locations = {
            "spark.hadoop.fs.defaultFS": hdfs.url,
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.extraJavaOptions": shlex.join([*settings.SPARK_JVM, f"-Djava.io.tmpdir={directory}"]),
            "spark.local.dir": str(directory),
            "spark.sql.warehouse.dir": (directory / "warehouse").as_uri(),
        }
        for_hdfs = {f"spark.hadoop.{name}": value for name, value in settings.HDFS.items()}
        session: Command = [
            compat_dependency("interpreter"),
            PROGRAMS / "spark_session.py",
            json.dumps(locations | for_hdfs | settings.SPARK),
        ]
        self._ask = daemons.start_interactive("spark", ["env", "SPARK_LOCAL_IP=127.0.0.1", *session])
        self.version = self._ask(json.dumps({"sql": "SELECT 1"}))
        daemons.callback(self._stop, daemons)

    def define(self, table: str, definition: str) -> None:
        self._ask(json.dumps({"sql": f"CREATE OR REPLACE TEMPORARY VIEW {table} {definition}"}))

    def write(self, query: str, output: str, delimiter: str) -> None:
        self._ask(json.dumps({"sql": query, "output": output, "delimiter": delimiter}))

    @staticmethod
    def _stop(daemons: Daemons) -> None:
        """The session ends its JVM when its input ends. Killing it would leave the JVM writing to its directory."""
        session = daemons.started["spark"]
        assert session.stdin
        session.stdin.close()
        wait_until("Spark has stopped", lambda: session.poll() is not None)
