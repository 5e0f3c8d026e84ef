"""Measurements as Markdown."""

import math
import statistics
from collections.abc import Iterator

from report.results import Measurement, Unit
from systems.dfs import DFS

BETTER = {"s": "as fast", "calls/s": "as fast", "MiB": "smaller"}
WORSE = {"s": "as long", "calls/s": "slower", "MiB": "larger"}


def markdown(measurements: list[Measurement]) -> str:
    """A table of the comparisons, and one of the figures that stand alone."""
    compared = [cells for each in measurements for cells in comparisons(each)]
    alone = [figure_alone(each) for each in measurements if not each.baselines()]
    tables = [
        (["Work", "dfs", "Beside", "Its figure", "dfs is", "Mark"], compared),
        (["What", "Measured", "Mark"], alone),
    ]
    return "\n".join(table(header, rows) for header, rows in tables if rows)


def comparisons(measurement: Measurement) -> Iterator[list[str]]:
    unit = measurement.unit
    ours = [measurement.title, spread(measurement.samples[DFS], unit)]
    for baseline in measurement.baselines():
        target = describe_target(measurement.marks[baseline].lead, unit) if baseline in measurement.marks else ""
        if baseline in measurement.samples:
            theirs = spread(measurement.samples[baseline], unit)
            lead = describe_speedup(measurement.lead(baseline), unit)
            yield [*ours, baseline, theirs, lead, target and verdict(target, measurement.meets(baseline))]
        else:
            yield [*ours, baseline, "left out", "", target]
        ours = ["", ""]


def figure_alone(measurement: Measurement) -> list[str]:
    samples = measurement.samples[DFS]
    limit = measurement.limit
    unit = measurement.unit
    target = "" if limit is None else verdict(f"at most {limit:g} {unit}", max(samples) <= limit)
    return [measurement.title, spread(samples, unit), target]


def describe_speedup(lead: float, unit: Unit) -> str:
    return f"{number(lead)}× {BETTER[unit]}" if lead >= 1 else f"{number(1 / lead)}× {WORSE[unit]}"


def describe_target(lead: float, unit: Unit) -> str:
    if lead == 1:
        return "ahead"
    return f"{lead:g}× {BETTER[unit]}" if lead > 1 else f"at most {1 / lead:g}× {WORSE[unit]}"


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else '**missed**'}"


def spread(samples: list[float], unit: Unit) -> str:
    median = f"{number(statistics.median(samples))} {unit}"
    return f"{median} ({number(min(samples))} to {number(max(samples))})" if len(samples) > 1 else f"{median} (one run)"


def number(value: float) -> str:
    """At least three significant digits."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}" if value else "0"


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cells) + " |\n" for cells in [header, *rows]]
    return "".join([lines[0], "|---" * len(header) + "|\n", *lines[1:]])
