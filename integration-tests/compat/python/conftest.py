"""One cluster for the whole run, and a directory in it for each test."""

import re
import signal
import sys
from collections.abc import Iterator
from typing import Any, cast

import pytest
from pyspark.sql import SparkSession

from servers import Cluster, up

# Makes SIGTERM unwind the fixtures as Ctrl-C does, so that the cluster is stopped.
signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    with up(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture
def directory(cluster: Cluster, request: pytest.FixtureRequest) -> str:
    """The path of an empty directory in the cluster, named after the test."""
    path = "/" + re.sub(r"\W", "-", request.node.nodeid)
    cluster.run("mkdir", path)
    return path


@pytest.fixture(scope="session")
def spark(cluster: Cluster, tmp_path_factory: pytest.TempPathFactory) -> Iterator[SparkSession]:
    scratch = tmp_path_factory.mktemp("spark")
    settings: dict[str, Any] = {
        "spark.hadoop.fs.defaultFS": cluster.hdfs,
        "spark.sql.session.timeZone": "UTC",
        # The rest keeps Spark small, quick to start, on loopback and out of the clone.
        "spark.master": "local[2]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "512m",
        "spark.driver.extraJavaOptions": f"-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.io.tmpdir={scratch}",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": (scratch / "warehouse").as_uri(),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.chdir(scratch)
        session = SparkSession.builder.config(map=settings).getOrCreate()
    jvm = cast(Any, session.sparkContext._gateway).proc
    yield session
    session.stop()
    # Spark's JVM ends when its standard input does.
    jvm.stdin.close()
    jvm.wait()
