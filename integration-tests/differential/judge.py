"""Runs a query on both sides, and narrows what differs to the expression at fault."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb

from cluster import Cluster, JobFailed
from compare import Row, differences, rows_of
from grammar import Rule, Sql
from queries import Query
from tables import Table

LIBRARY_WORDS = re.compile(
    r"\b(Utf8\w*|LargeUtf8|BinaryView|U?Int(8|16|32|64)|Float(16|32|64)|Decimal(32|64|128|256)|Date(32|64)"
    r"|(Timestamp|Time32|Time64|Duration|Interval|List|Struct|Some)\(|Internal error|Arrow error|DataFusion|panicked)"
    r"|\b[A-Z]\w+ \{ \w+: "
)
# The errors that a section of the grammar allows in place of an answer.
ALLOWED_ERRORS = {
    "may_overflow": "(?i)overflow",
    "may_be_refused": "not (supported|implemented)|Expected",
    "mistake": "",
}
# DuckDB's errors that come from the values. Any other is a fault in the grammar, and stops the run.
NO_ANSWER = (duckdb.DataError, duckdb.InvalidInputException, OverflowError)


@dataclass(frozen=True)
class Finding:
    problem: str
    query: Query
    details: str

    @property
    def kind(self) -> str:
        rule = self.query.columns[0].rule if len(self.query.columns) == 1 else None
        return f"{self.problem}: {(rule or self.query.rule).dfs}"


class Judge:
    def __init__(self, cluster: Cluster) -> None:
        self.counts: Counter[str] = Counter()
        self.sources: dict[str, dict[str, Any]] = {}
        self._cluster = cluster
        self._faulty: set[Rule | None] = set()
        self._duckdb = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
        self._duckdb.execute(Path(__file__).with_name("differences.sql").read_text())

    def add(self, table: Table, source: dict[str, Any]) -> None:
        self.sources[table.name] = source
        self._duckdb.register("drawn", table.rows)
        # With an unsigned `id`, DuckDB would compute in HUGEINT, which many of its functions do not take.
        self._duckdb.execute(f"CREATE OR REPLACE TABLE {table.name} AS SELECT * REPLACE (id::BIGINT AS id) FROM drawn")

    def judge(self, query: Query) -> list[Finding]:
        # To narrow a fault down takes many jobs, which are not spent on it twice.
        query = replace(query, columns=[column for column in query.columns if not self._is_faulty(column)])
        if query.rule.section != "mistake" and self._expected(query) is None:
            query = replace(query, columns=[column for column in query.columns if self._answers(query, column)])
            if self._expected(query) is None:
                self.counts["queries that DuckDB could not answer"] += 1
                return []
        self.counts.update(queries=1, expressions=len(query.columns))
        findings = self._run(query)
        if findings and query.columns and any(len(finding.query.columns) != 1 for finding in findings):
            findings = self._run(replace(query, columns=[])) or self._bisect(query, findings)
        findings = [self._innermost(finding) for finding in findings]
        if query.rule.section != "read":
            self._faulty |= {finding.query.columns[0].rule for finding in findings if len(finding.query.columns) == 1}
        return findings

    def _is_faulty(self, column: Sql) -> bool:
        return column.rule in self._faulty or any(map(self._is_faulty, column.operands))

    def _run(self, query: Query) -> list[Finding]:
        self.counts["jobs"] += 1
        try:
            parts = self._cluster.query(query.spec(self.sources))
        except JobFailed as error:
            allowed = ALLOWED_ERRORS.get(query.rule.section)
            if allowed is None or not re.search(allowed, str(error)):
                return [Finding("error", query, str(error))]
            return [Finding("message", query, str(error))] if LIBRARY_WORDS.search(str(error)) else []
        if query.rule.section == "mistake":
            return [Finding("accepted", query, "dfs answered a query that has no answer")]
        try:
            ours = rows_of(parts)
        except (OverflowError, ValueError) as error:
            return [Finding("wrong", query, f"Python cannot hold a value that dfs gave: {error}")]
        found = differences(ours, self._expected(query) or [], ordered=query.rule.section == "ordered")
        if found and (found[0].column is None or -found[0].column > len(query.columns)):
            return [Finding("wrong", query, found[0].examples)]
        return [Finding("wrong", _only(query, query.columns[each.column or 0]), each.examples) for each in found]

    def _bisect(self, query: Query, findings: list[Finding]) -> list[Finding]:
        """Finds the columns that make a whole query fail. If only several together do, `findings` stand."""
        if all(len(finding.query.columns) == 1 for finding in findings):
            return findings
        middle = len(query.columns) // 2
        halves = [replace(query, columns=half) for half in (query.columns[:middle], query.columns[middle:])]
        return [finding for half in halves for finding in self._bisect(half, self._run(half))] or findings

    def _innermost(self, finding: Finding) -> Finding:
        """Follows a fault into the operand that has it too. An aggregate's operands cannot stand in its place."""
        query = finding.query
        if len(query.columns) == 1 and "{aggregates}" not in query.rule.dfs:
            for operand in query.columns[0].operands:
                if self._answers(query, operand) and (inner := self._run(_only(query, operand))):
                    return self._innermost(inner[0])
        return finding

    def _answers(self, query: Query, column: Sql) -> bool:
        return self._expected(_only(query, column)) is not None

    def _expected(self, query: Query) -> list[Row] | None:
        try:
            return rows_of([self._duckdb.sql(query.sql.duckdb).to_arrow_table()])
        except NO_ANSWER:
            return None


def _only(query: Query, column: Sql) -> Query:
    return replace(query, columns=[column])
