"""Runs a statement for each line of JSON, in a session with the settings in the argument, and answers its version."""

import json
import sys

from pyspark.sql import SparkSession  # type: ignore[import-not-found]


def main() -> None:
    spark = SparkSession.builder.config(map=json.loads(sys.argv[1])).getOrCreate()
    jvm = spark.sparkContext._gateway.proc
    try:
        for request in map(json.loads, sys.stdin):
            rows = spark.sql(request["sql"])
            if "output" in request:
                no_trimming = {"ignoreLeadingWhiteSpace": False, "ignoreTrailingWhiteSpace": False}
                rows.write.csv(request["output"], sep=request["delimiter"], **no_trimming)
            print(spark.version, flush=True)
    finally:
        jvm.kill()
        jvm.wait()


if __name__ == "__main__":
    main()
