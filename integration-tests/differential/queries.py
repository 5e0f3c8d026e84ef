"""Draws a query over some tables, and the kind of job that runs it."""

from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

from grammar import RULES, Rule, Scope, Sql, expand
from tables import Table
from values import KINDS

# Where a query's packed columns go. Jobs are costly, so one judges many expressions.
SLOT = "\0"
# For each placeholder that packs columns: the rules that it deals from, and how many to a query.
PACKS = {
    "{scalars}": ([rule for section in sorted(KINDS | {"T", "result"}) for rule in RULES.get(section, [])], 30),
    "{aggregates}": (RULES["aggregate_call"] + RULES["aggregate"], 12),
    "{windows}": (RULES["window"], 6),
}
# The sections of whole queries, in the turn that they take.
TURNS = ["scalars", "query", "aggregates", "query", "scalars", "ordered", "windows", "query", "filter", "special"]
SPECIAL = RULES["invariant"] + RULES["may_overflow"] + RULES["may_be_refused"] + RULES["mistake"]


@dataclass(frozen=True)
class Query:
    rule: Rule
    frame: Sql
    columns: list[Sql]
    """What goes in the frame's slot. Any of them can be left out, and the query still has the same rows."""
    tables: list[str]
    cached: list[str] = field(default_factory=list)
    map_step: str | None = None
    """If there is one, it reads the first table, and the query is the step after it."""
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def sql(self) -> Sql:
        dfs = "".join(f", {column.dfs} AS c{number}" for number, column in enumerate(self.columns))
        duckdb = "".join(f", {column.duckdb} AS c{number}" for number, column in enumerate(self.columns))
        return Sql(self.frame.dfs.replace(f", {SLOT}", dfs), self.frame.duckdb.replace(f", {SLOT}", duckdb))

    def spec(self, sources: dict[str, dict[str, Any]]) -> dict[str, Any]:
        spec = self.settings | {
            "tables": {name: sources[name] for name in self.tables if name not in self.cached},
            "cache": {name: sources[name] for name in self.cached},
        }
        if self.map_step is None:
            return spec | {"sql": self.sql.dfs}
        if self.rule.section == "scalars" and "shuffle" not in spec:
            return spec | {"input": spec["tables"].pop(self.tables[0]), "map": [self.map_step, self.sql.dfs]}
        return spec | {"input": spec["tables"].pop(self.tables[0]), "map": self.map_step, "reduce": self.sql.dfs}


def read_back(table: Table, files: str) -> Query:
    """Every value of a table, which shows whether its files are read as they were meant."""
    rule = Rule("read", files, None)
    columns = [Sql(c.name, c.name, replace(rule, dfs=f"{c.name} in {files}")) for c in table.columns[1:]]
    return Query(rule, Sql.same(f"SELECT id, {SLOT} FROM {table.name}"), columns, [table.name])


def draw_query(number: int, tables: list[Table], random: Random) -> Query:
    """Rules are dealt by the query's `number`, not drawn, so that a short run reaches as many as it can."""
    section = TURNS[number % len(TURNS)]
    turn = number // len(TURNS) * TURNS.count(section) + TURNS[: number % len(TURNS)].count(section)
    rules = SPECIAL if section == "special" else RULES[section]
    rule = rules[turn % len(rules)]

    a, b = random.sample(tables, 2)
    scope = Scope({"a": a.columns, "b": b.columns}, {pack.strip("{}"): Sql.same(SLOT) for pack in PACKS}, depth=1)
    first, map_step = _relation(a, b, "a", random), None
    if "{a}" in rule.dfs and f" {b.name} AS" not in first.dfs and random.random() < 0.2:
        step = expand(random.choice(RULES["map_step"]), replace(scope, depth=0), random)
        first, map_step = Sql("input AS a", f"({step.duckdb.replace('input', a.name, 1)}) AS a"), step.dfs
    second = Sql.same(f"{b.name} AS b") if map_step else _relation(b, a, "b", random)
    frame = expand(
        rule, replace(scope, given=scope.given | {"a": first, "b": second, "table": Sql.same(a.name)}, depth=0), random
    )

    used = [table.name for table in (a, b) if f"{table.name} AS " in frame.duckdb]
    cached = [b.name] if len(used) == 2 and random.random() < 0.3 else []
    settings: dict[str, Any] = {"reducers": random.choice([1, 2, 3, 3, 5])}
    if map_step and random.random() < 0.5:
        settings["shuffle"] = {"by": [random.choice(["k", "g", "id"])]}
    return Query(rule, frame, _pack(rule, turn, scope, random), used, cached, map_step, settings)


def _pack(rule: Rule, turn: int, scope: Scope, random: Random) -> list[Sql]:
    for placeholder, (rules, count) in PACKS.items():
        if placeholder in rule.dfs:
            dealt = [rules[(turn * count + index) % len(rules)] for index in range(count)]
            if placeholder != f"{{{rule.section}}}":
                dealt = random.sample(rules, 3)
            depth = random.choice([0, 1, 2]) if rule.section == "scalars" else 0
            return [expand(column, replace(scope, depth=depth), random) for column in dealt]
    return []


def _relation(table: Table, other: Table, alias: str, random: Random) -> Sql:
    """A table, or a subquery that has the same columns and a unique `id`."""
    if random.random() < 0.7:
        return Sql.same(f"{table.name} AS {alias}")
    given = {
        "a": Sql.same(f"{table.name} AS a"),
        "b": Sql.same(f"{other.name} AS b"),
        "rest": Sql.same(", ".join(f"a.{column.name}" for column in table.columns[1:])),
    }
    inner = expand(random.choice(RULES["relation"]), Scope({"a": table.columns, "b": other.columns}, given, 0), random)
    return Sql(f"({inner.dfs}) AS {alias}", f"({inner.duckdb}) AS {alias}")
