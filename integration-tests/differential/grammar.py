"""Reads the rules under grammar/, and expands them into SQL for dfs and for DuckDB. See docs/testing-sql.md."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from values import KINDS, Column, literal

PLACEHOLDER = re.compile(r"\{(?:(?P<alias>[ab])\.)?(?P<name>[A-Za-z]\w*)\}|\{(?P<choices>[^{}]*\|[^{}]*)\}")
REFERENCE = re.compile(r"\$(\d)")
# What `T` may stand for: the kinds that can be compared and sorted.
ORDERED_KINDS = sorted(KINDS - {"json", "ints", "texts", "struct", "map"})


@dataclass(frozen=True)
class Rule:
    section: str
    dfs: str
    duckdb: str | None
    """Only where DuckDB spells it otherwise."""


@dataclass(frozen=True)
class Sql:
    dfs: str
    duckdb: str
    rule: Rule | None = None
    operands: tuple["Sql", ...] = ()
    """The expressions just inside this one, among which a fault is looked for."""

    @staticmethod
    def same(text: str) -> "Sql":
        return Sql(text, text)


@dataclass(frozen=True)
class Scope:
    columns: dict[str, list[Column]]
    """By the alias of their table."""
    given: dict[str, Sql]
    """Placeholders that the caller fills itself."""
    depth: int
    """How many more levels of expression may follow."""
    alias: str = "a"


def _read_rules() -> dict[str, list[Rule]]:
    rules: dict[str, list[Rule]] = defaultdict(list)
    for file in sorted(Path(__file__).with_name("grammar").glob("*.txt")):
        # An indented line continues the one above.
        for line in re.sub(r"\n +", " ", file.read_text()).splitlines():
            if header := re.fullmatch(r"\[(\w+)\]", line):
                section = header[1]
            elif line and not line.startswith("#"):
                dfs, _, duckdb = line.partition(" => ")
                rules[section].append(Rule(section, dfs.strip(), duckdb.strip() or None))
    return dict(rules)


RULES = _read_rules()


def expand(rule: Rule, scope: Scope, random: Random, kind: str | None = None) -> Sql:
    """Fills a rule's placeholders. Each `T` in it is of one kind: `kind`, if that is given."""
    kind = kind or random.choice(ORDERED_KINDS)
    filled: list[Sql] = []
    for match in PLACEHOLDER.finditer(rule.dfs):
        if match["choices"] is not None:
            filled.append(Sql.same(random.choice(match["choices"].split("|"))))
        else:
            name = re.sub("^T", kind, match["name"])
            filled.append(_fill(name, replace(scope, alias=match["alias"] or scope.alias), random))

    numbers = iter(range(1, len(filled) + 1))
    numbered = PLACEHOLDER.sub(lambda _: f"${{{next(numbers)}}}", REFERENCE.sub(r"${\1}", rule.dfs))
    other = REFERENCE.sub(r"${\1}", rule.duckdb) if rule.duckdb else numbered
    dfs = re.sub(r"\$\{(\d+)\}", lambda match: filled[int(match[1]) - 1].dfs, numbered)
    duckdb = re.sub(r"\$\{(\d+)\}", lambda match: filled[int(match[1]) - 1].duckdb, other)
    return Sql(dfs, duckdb, rule, tuple(operand for part in filled for operand in _expressions_in(part)))


def _expressions_in(sql: Sql) -> tuple[Sql, ...]:
    return (sql,) if sql.rule and sql.rule.section in KINDS | {"T"} else sql.operands


def _fill(name: str, scope: Scope, random: Random) -> Sql:
    if name in scope.given:
        return scope.given[name]
    if name in KINDS:
        return _expression(name, scope, random)
    if name.endswith("_column"):
        return _column(name.removesuffix("_column"), scope, random)
    if name.endswith("_literal"):
        return Sql.same(literal(name.removesuffix("_literal"), random))
    return expand(random.choice(RULES[name]), scope, random)


def _expression(kind: str, scope: Scope, random: Random) -> Sql:
    rules = RULES.get(kind, []) + (RULES["T"] if kind in ORDERED_KINDS else [])
    # A condition is seldom a mere column, so it may go one level deeper.
    if rules and scope.depth >= (0 if kind == "bool" else 1) and random.random() < (0.8 if kind == "bool" else 0.4):
        rule = random.choice(rules)
        inner = expand(rule, replace(scope, depth=scope.depth - 1), random, kind if rule.section == "T" else None)
        return replace(inner, dfs=f"({inner.dfs})", duckdb=f"({inner.duckdb})")
    return _column(kind, scope, random) if random.random() < 0.75 else Sql.same(literal(kind, random))


def _column(kind: str, scope: Scope, random: Random) -> Sql:
    """A column of a kind, or a constant if the table has none."""
    names = [column.name for column in scope.columns[scope.alias] if column.kind == kind]
    if names:
        return Sql.same(f"{scope.alias}.{random.choice(names)}")
    # A bare number would be taken for a position in ORDER BY.
    return Sql.same(f"CASE WHEN {scope.alias}.id > 9 THEN {literal(kind, random)} ELSE {literal(kind, random)} END")
