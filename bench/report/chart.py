"""The comparisons as bars on a logarithmic axis, wins to the right of even and losses to the left."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from xml.sax.saxutils import escape

from report.results import Measurement
from report.tables import describe_speedup

WIDTH, TOP, LINE, GAP = 960, 64, 19, 8
BASELINES_END, AXIS_START, AXIS_END, FIGURES_START = 430, 445, 790, 805
WIN, LOSS, GRID, INK = "#2b7bba", "#d9730d", "#dddddd", "#222222"


@dataclass(frozen=True)
class Axis:
    """From one power of ten to another."""

    low: int
    high: int

    def x(self, lead: float) -> float:
        return round(AXIS_START + (AXIS_END - AXIS_START) * (math.log10(lead) - self.low) / (self.high - self.low), 1)


def svg(measurements: list[Measurement]) -> str:
    compared = [
        (each, baselines) for each in measurements if (baselines := [r for r in each.baselines() if r in each.samples])
    ]
    leads = [each.lead(baseline) for each, baselines in compared for baseline in baselines]
    leads += [target.lead for each, _ in compared for target in each.marks.values()]
    axis = Axis(math.floor(math.log10(min([0.1, *leads]))), math.ceil(math.log10(max([10, *leads]))))
    bars = []
    y = TOP
    for measurement, baselines in compared:
        bars.append(text(12, y, measurement.title))
        for baseline in baselines:
            bars += bar(measurement, baseline, axis, y)
            y += LINE
        y += GAP
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y}" font-family="sans-serif" font-size="12">',
            f'<rect width="{WIDTH}" height="{y}" fill="white"/>',
            text(
                12,
                20,
                "dfs beside its peers: ahead to the right, behind to the left. A black tick is the mark to reach.",
            ),
            *grid(axis, y - LINE),
            *bars,
            "</svg>\n",
        ]
    )


def grid(axis: Axis, bottom: int) -> Iterator[str]:
    for power in range(axis.low, axis.high + 1):
        x = axis.x(10.0**power)
        label = f"{10**power}×" if power > 0 else f"1/{10**-power}" if power else "even"
        yield f'<path d="M{x} {TOP - 16}V{bottom}" stroke="{GRID if power else INK}"/>'
        yield text(x, TOP - 22, label, "middle")


def bar(measurement: Measurement, baseline: str, axis: Axis, y: int) -> Iterator[str]:
    lead = measurement.lead(baseline)
    target = measurement.marks.get(baseline)
    yield text(BASELINES_END, y, baseline, "end")
    yield f'<path d="M{axis.x(1)} {y - 4}H{axis.x(lead)}" stroke="{WIN if lead >= 1 else LOSS}" stroke-width="12"/>'
    if target:
        yield f'<path d="M{axis.x(target.lead)} {y - 12}v16" stroke="black" stroke-width="2.5"/>'
    missed = ", missed" if target and not measurement.meets(baseline) else ""
    yield text(FIGURES_START, y, describe_speedup(lead, measurement.unit) + missed)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{INK}">{escape(words.replace("`", ""))}</text>'
