#!/usr/bin/env python3
"""Draws docs/performance.svg from the first table of docs/performance.md."""

import math
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
HEADING = "| Workload | Implementation | ms | Peak MB |"
WIDTH, ROW_HEIGHT, AXIS_LEFT, DECADE_WIDTH, AXIS_START = 760, 20, 270, 160, 0.5
TICKS = (1, 2, 5, 10, 20, 50, 100, 200)


def read_times(page: Path) -> dict[str, dict[str, float]]:
    table = page.read_text(encoding="utf-8").split(HEADING)[1].split("\n\n")[0]
    times: dict[str, dict[str, float]] = {}
    workload = ""
    for line in table.strip().splitlines()[1:]:
        name, implementation, milliseconds = (cell.strip(" `") for cell in line.split("|")[1:4])
        workload = name or workload
        times.setdefault(workload, {})[implementation] = float(milliseconds.replace(",", ""))
    return times


def position(ratio: float) -> int:
    return round(AXIS_LEFT + DECADE_WIDTH * math.log10(ratio / AXIS_START))


def text(x: int, y: int, words: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}"{attributes}>{words}</text>'


def draw_bar(top: int, implementation: str, ratio: float) -> list[str]:
    colour = "#1f6feb" if implementation == "loopgrad" else "#9aa4af"
    end = position(ratio)
    return [
        text(AXIS_LEFT - 8, top + 12, implementation, ' text-anchor="end"'),
        f'<rect x="{AXIS_LEFT}" y="{top}" width="{end - AXIS_LEFT}" height="15" fill="{colour}"/>',
        text(end + 5, top + 12, f"{ratio:.2f}×" if ratio < 10 else f"{ratio:.0f}×"),
    ]


def draw(times: dict[str, dict[str, float]]) -> str:
    bars: list[str] = []
    top = 44
    for workload, by_implementation in times.items():
        bars.append(text(12, top + 12, workload, ' font-weight="bold"'))
        for implementation, milliseconds in by_implementation.items():
            bars += draw_bar(top, implementation, milliseconds / by_implementation["loopgrad"])
            top += ROW_HEIGHT
        top += ROW_HEIGHT // 2
    grid: list[str] = []
    for tick in TICKS:
        grid.append(f'<path d="M{position(tick)} 38V{top}" stroke="#e6e9ec"/>')
        grid.append(text(position(tick), top + 16, f"{tick}×", ' text-anchor="middle"'))
    size = f'width="{WIDTH}" height="{top + 28}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">',
            f'<rect {size} fill="white"/>',
            text(12, 24, "Time as a multiple of loopgrad's, on a logarithmic scale; shorter is faster", ' font-size="14"'),
            *grid,
            *bars,
            "</svg>\n",
        ]
    )


if __name__ == "__main__":
    (DOCS / "performance.svg").write_text(draw(read_times(DOCS / "performance.md")), encoding="utf-8")
