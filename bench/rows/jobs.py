"""The same job on dfs, Spark, MapReduce and DuckDB. Each reads files and writes files, and must give DuckDB's rows."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path

from comparison import Candidate, Comparison, row
from data import Data, mebibytes
from fingerprints import of_bytes
from reference import OUTPUT, Reference
from report.results import ahead, within
from settings import CORES
from systems import duck
from systems.dfs import DFS, Cluster
from systems.duck import DUCKDB
from systems.hadoop import MAPREDUCE
from systems.processes import run
from systems.spark import SPARK, Spark
from systems.store import input_path
from tools import PROGRAMS
from workbench import Bench

STREAMING = "Hadoop Streaming"
ORDERS = "id bigint, day string, product int, amount int"
PRODUCTS = "id int, name string"
JOIN = "SELECT o.*, p.name FROM {orders} o LEFT JOIN {products} p ON o.product = p.id"
SORT = "SELECT * FROM {orders} ORDER BY amount, id"
# Splitting at single spaces does less than `words`, but it is enough here, and far quicker for the peers.
DUCKDB_WORDS = f"SELECT unnest(string_split(line, ' ')) AS word FROM read_csv($text, {duck.LINES})"
SPARK_WORDS = "SELECT explode(split(value, ' ')) AS word FROM text"


@row
def word_count(bench: Bench, data: Data) -> Comparison:
    text = data.text()
    counts = word_count_reference(bench, text)
    candidates = word_count_candidates(bench, text, counts) | {DUCKDB: counts.candidate()}
    if MAPREDUCE in bench.peers:
        hadoop = bench.hadoop
        path = bench.hadoop.stored(text)
        candidates[MAPREDUCE] = replace(
            counts.job_candidate(hadoop, lambda: hadoop.run_job("WordCount", path, OUTPUT)), cold=True
        )
    return Comparison(
        f"word count, {mebibytes(text)}", candidates, {SPARK: ahead(5), MAPREDUCE: ahead(15), DUCKDB: ahead(1)}
    )


@row
def one_line(bench: Bench, _: Data) -> Comparison:
    line = bench.data.one_line()
    candidates = word_count_candidates(bench, line, word_count_reference(bench, line))
    return Comparison("a job on a one-line file", candidates, {SPARK: ahead(7)}, warm_ups=5)


@row
def join(bench: Bench, data: Data) -> Comparison:
    orders = data.orders()
    products = data.products()
    dfs = bench.dfs
    query = JOIN.format(orders=read_csv("orders", ORDERS), products=read_csv("products", PRODUCTS))
    joined = Reference(query, {"orders": orders, "products": products}, bench.work / "result", ",")
    spec = {
        "input": csv_source(dfs, orders, ORDERS),
        "cache": {"products": csv_source(dfs, products, PRODUCTS)},
        "map": JOIN.format(orders="input", products="products"),
        "output": {"path": OUTPUT, "format": "csv"},
    }
    candidates = {DFS: joined.job_candidate(dfs, lambda: dfs.run_job(spec))}
    if SPARK in bench.peers:
        define_csv(bench.spark, "orders", orders, ORDERS)
        define_csv(bench.spark, "products", products, PRODUCTS)
        candidates[SPARK] = joined.spark_candidate(bench.spark, JOIN.format(orders="orders", products="products"))
    candidates[DUCKDB] = joined.candidate()
    return Comparison(
        f"map-side join to CSV, {data.order_count:,} rows", candidates, {SPARK: ahead(4), DUCKDB: within(1.25)}
    )


@row
def sort(bench: Bench, data: Data) -> Comparison:
    in_order = sort_reference(bench, data)
    candidates = {DFS: sort_candidate(bench.dfs, data, in_order)}
    if SPARK in bench.peers:
        define_csv(bench.spark, "orders", data.orders(), ORDERS)
        candidates[SPARK] = in_order.spark_candidate(bench.spark, SORT.format(orders="orders"))
    candidates[DUCKDB] = in_order.candidate()
    return Comparison(f"total sort to CSV, {data.order_count:,} rows", candidates, {SPARK: ahead(2)})


@row
def streaming(bench: Bench, data: Data) -> Comparison:
    """On a quarter of the text in blocks of a quarter the size, so that there are as many tasks."""
    text = replace(data, scale=data.scale / 4).text()
    dfs = bench.dfs
    counts = word_count_reference(bench, text)
    path = input_path(text)
    small_blocks = ["-D", "dfs.blocksize=32m"]
    mapper, reducer = (
        shlex.join([sys.executable, str(PROGRAMS / name)]) for name in ["split_words.py", "sum_counts.py"]
    )
    job = ["-D", f"mapreduce.job.reduces={CORES}", "-input", path, "-output", OUTPUT]
    job += ["-mapper", mapper, "-combiner", reducer, "-reducer", reducer]
    dfs.run("put", *small_blocks, text, path)
    candidates = {
        DFS: counts.job_candidate(dfs, lambda: run([dfs.program, "job", "streaming", "--namenode", dfs.url, *job]))
    }
    if MAPREDUCE in bench.peers:
        hadoop = bench.hadoop
        main = "org.apache.hadoop.streaming.HadoopStreaming"
        run(hadoop.command(*small_blocks, "-put", text, path))
        candidates[STREAMING] = replace(counts.job_candidate(hadoop, lambda: hadoop.run_job(main, *job)), cold=True)
    return Comparison(f"Python streaming word count, {mebibytes(text)}", candidates, {STREAMING: ahead(2)})


def word_count_spec(path: str) -> dict[str, object]:
    return {
        "input": path,
        "map": "SELECT unnest(words(line)) AS word FROM input",
        "reduce": "SELECT word, count(*) AS n FROM input GROUP BY word",
        "output": OUTPUT,
    }


def word_count_reference(bench: Bench, text: Path) -> Reference:
    query = f"SELECT word, count(*) FROM ({DUCKDB_WORDS}) GROUP BY word ORDER BY word"
    return Reference(query, {"text": text}, bench.work / "result", "\t")


def word_count_candidates(bench: Bench, text: Path, counts: Reference) -> dict[str, Candidate]:
    spec = word_count_spec(bench.dfs.stored(text))
    candidates = {DFS: counts.job_candidate(bench.dfs, lambda: bench.dfs.run_job(spec))}
    if SPARK in bench.peers:
        bench.spark.define("text", f"USING text OPTIONS (path '{bench.hadoop.stored(text)}')")
        query = f"SELECT word, count(*) AS n FROM ({SPARK_WORDS}) GROUP BY word SORT BY word"
        candidates[SPARK] = counts.spark_candidate(bench.spark, query)
    return candidates


def sort_reference(bench: Bench, data: Data) -> Reference:
    query = SORT.format(orders=read_csv("orders", ORDERS))
    return Reference(query, {"orders": data.orders()}, bench.work / "result", ",", of_bytes)


def sort_candidate(dfs: Cluster, data: Data, in_order: Reference) -> Candidate:
    source = csv_source(dfs, data.orders(), ORDERS)
    output = {"path": OUTPUT, "format": "csv"}
    return in_order.job_candidate(
        dfs, lambda: dfs.run_job({"input": source, "sql": SORT.format(orders="input"), "output": output})
    )


def csv_source(dfs: Cluster, file: Path, columns: str) -> dict[str, str]:
    return {"path": dfs.stored(file), "format": "csv", "columns": columns.replace("string", "text")}


def define_csv(spark: Spark, table: str, file: Path, columns: str) -> None:
    spark.define(table, f"({columns}) USING csv OPTIONS (path '{spark.hdfs.stored(file)}')")


def read_csv(parameter: str, columns: str) -> str:
    types = dict(column.split() for column in columns.split(", "))
    return f"read_csv(${parameter}, columns = {types}, header = false, auto_detect = false)"
