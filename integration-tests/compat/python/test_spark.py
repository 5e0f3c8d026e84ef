"""Spark, with nothing changed but its default filesystem."""

import json

from servers import up

BLOCK = 64 << 10
LINES = [f"línea {number:06}" for number in range(20_000)]


def put_lines(cluster, path, *flags):
    cluster.run("put", f"--block-size={BLOCK}", *flags, "-", path, stdin="\n".join(LINES).encode())


def test_text_is_read_in_splits_and_written(cluster, directory, spark):
    put_lines(cluster, f"{directory}/in")
    lines = spark.sparkContext.textFile(f"{directory}/in")
    assert lines.getNumPartitions() == 5

    lines.map(str.upper).saveAsTextFile(f"{directory}/out")
    assert cluster.run("cat", f"{directory}/out/part-*").decode().splitlines() == [line.upper() for line in LINES]
    cluster.run("test", "-e", f"{directory}/out/_SUCCESS")


def test_partitioned_parquet_of_spark_is_read_by_both(cluster, directory, spark):
    rows = spark.range(1000).selectExpr("id", "concat('día ', id % 3) AS day")
    rows.write.partitionBy("day").parquet(f"{directory}/table")
    replacing = rows.where("day = 'día 0' AND id < 30").write.mode("overwrite")
    replacing.option("partitionOverwriteMode", "dynamic").partitionBy("day").parquet(f"{directory}/table")

    counts = spark.read.parquet(f"{directory}/table").groupBy("day").count().orderBy("day").collect()
    assert [tuple(row) for row in counts] == [("día 0", 10), ("día 1", 333), ("día 2", 333)]
    query = f"SELECT day, count(*) AS n FROM '{directory}/table' GROUP BY day ORDER BY day"
    answer = cluster.run("sql", "--format=json", query).splitlines()
    assert [tuple(json.loads(row).values()) for row in answer] == [tuple(row) for row in counts]


def test_partitioned_parquet_of_a_job_is_read_by_spark(cluster, directory, spark):
    put_lines(cluster, f"{directory}/in")
    spec = {
        "input": f"{directory}/in",
        "map": "SELECT line, 'a/' || right(line, 1) AS digit FROM input",
        "output": {"path": f"{directory}/table", "format": "parquet", "partition_by": ["digit"]},
    }
    cluster.run("job", "run", "-", stdin=json.dumps(spec).encode())
    sevens = spark.read.parquet(f"{directory}/table").where("digit = 'a/7'").orderBy("line").collect()
    assert [row.line for row in sevens] == LINES[7::10]


def test_each_split_prefers_the_hosts_of_its_block(spark, tmp_path):
    with (
        up(tmp_path / "cluster", "--datanodes=1") as cluster,
        cluster.datanode(tmp_path / "second", "127.0.0.2"),
        cluster.datanode(tmp_path / "third", "127.0.0.3"),
    ):
        put_lines(cluster, "/in", "--replication=2")
        [file] = json.loads(cluster.run("fsck", "--blocks", "--json", "/in"))["details"]
        holders = [{replica["address"].split(":")[0] for replica in block["replicas"]} for block in file["blocks"]]
        assert [len(hosts) for hosts in holders] == [2] * 5

        # PySpark has no such call of its own.
        rdd = spark.sparkContext._jsc.textFile(f"{cluster.hdfs}/in").rdd().firstParent(None)
        preferred = [set(rdd.preferredLocations(split).mkString(" ").split()) for split in rdd.partitions()]
        assert preferred == holders
