"""A job's expected output, which DuckDB computes from the local files."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from comparison import Candidate
from fingerprints import Fingerprint, of_lines, of_output
from systems import duck
from systems.spark import Spark
from systems.store import Store

OUTPUT = "/output"


@dataclass
class Reference:
    query: str
    inputs: dict[str, Path]
    result: Path
    delimiter: str
    fingerprint: Fingerprint = of_lines

    def run(self) -> None:
        copy = f"COPY ({self.query}) TO $result (FORMAT csv, DELIMITER '{self.delimiter}', HEADER false)"
        duck.execute(copy, result=self.result, **self.inputs)

    def candidate(self) -> Candidate:
        return Candidate(self.run, None, lambda: self.result.unlink(missing_ok=True))

    def job_candidate(self, store: Store, job: Callable[[], object]) -> Candidate:
        """For a job that writes to `OUTPUT`."""
        parts = store.cat_directory_command(OUTPUT, "part-")
        return Candidate(
            job, lambda _: of_output(parts, self.fingerprint) == self.expected, lambda: store.delete(OUTPUT)
        )

    def spark_candidate(self, spark: Spark, query: str) -> Candidate:
        return self.job_candidate(spark.hdfs, lambda: spark.write(query, OUTPUT, self.delimiter))

    @cached_property
    def expected(self) -> object:
        self.run()
        expected = self.fingerprint(self.result)
        self.result.unlink()
        return expected
