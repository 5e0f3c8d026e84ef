"""Every setting that a peer is given. What is not here has its default, and dfs has only its defaults."""

import os

CORES = len(os.sched_getaffinity(0))
DATANODES = 3
# How many files the peers' shells copy at once.
CONCURRENT_COPIES = 32

# The quickest collector, and heaps that are small enough to be fair when memory is compared.
NAMENODE_JVM = ["-XX:+UseParallelGC", "-Xmx1g"]
DATANODE_JVM = ["-XX:+UseParallelGC", "-Xmx512m"]
# A shell command exits before the C2 compiler pays off.
SHELL_JVM = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
CLIENT_JVM = ["-XX:+UseParallelGC", "-Xms1g"]
MAPREDUCE_JVM = ["-XX:+UseParallelGC", f"-Xms{CORES}g", f"-Xmx{2 * CORES}g"]

HDFS = {
    # A closed file is on three disks, as it is in dfs.
    "dfs.replication": DATANODES,
    "dfs.datanode.synconclose": "true",
    "dfs.namenode.redundancy.considerLoad": "false",
    # Closing a file does not sleep until the DataNodes have reported its last block.
    "dfs.namenode.file.close.num-committed-allowed": 1,
    "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 10,
    "dfs.client.block.write.locateFollowingBlock.retries": 12,
    "dfs.namenode.handler.count": 32,
    "dfs.client-write-packet-size": 256 << 10,
    "io.file.buffer.size": 128 << 10,
    # Delete replicas promptly, so that it happens between measurements.
    "dfs.heartbeat.interval": 1,
    "dfs.namenode.redundancy.interval.seconds": 1,
    "dfs.namenode.invalidate.work.pct.per.iteration": 1,
    "dfs.block.invalidate.limit": 100_000,
}
# Straight to the final name, with no rename.
HDFS_PUT = ["-d", "-t", str(CONCURRENT_COPIES)]

MAPREDUCE = {
    # On one machine, threads of one JVM spare it YARN's scheduling and a new JVM for every task.
    "mapreduce.framework.name": "local",
    "mapreduce.local.map.tasks.maximum": CORES,
    "mapreduce.local.reduce.tasks.maximum": CORES,
    "mapreduce.job.reduces": CORES,
    "mapreduce.task.io.sort.mb": 256,
    "mapreduce.task.io.sort.factor": 100,
    "mapreduce.client.completion.pollinterval": 50,
    "mapreduce.client.progressmonitor.pollinterval": 50,
}

SPARK = {
    "spark.master": f"local[{CORES}]",
    "spark.driver.memory": "6g",
    "spark.sql.shuffle.partitions": CORES,
    # No shuffle crosses a network.
    "spark.shuffle.compress": "false",
    "spark.sql.autoBroadcastJoinThreshold": "32m",
    "spark.sql.join.preferSortMergeJoin": "false",
    "spark.hadoop.mapreduce.fileoutputcommitter.algorithm.version": 2,
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}
SPARK_JVM = ["-XX:+UseParallelGC", "-Xmn2g"]

DUCKDB = {"threads": str(CORES), "preserve_insertion_order": "false", "autoinstall_known_extensions": "false"}

# Three copies in one rack, of chunks four times the usual size, and uploads that ask for a sync. It syncs
# only the first copy.
SEAWEEDFS_MASTER = ["-defaultReplication=002", "-peers=none", "-telemetry=false"]
SEAWEEDFS_FILER = ["-maxMB=16"]
SEAWEEDFS_UPLOAD = "fsync=true"
