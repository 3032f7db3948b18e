"""The peers' results as a Markdown table and as a chart."""

from benchmarks.measure import Sample, median, spread

# By input and work, then by tool.
Results = dict[tuple[str, str], dict[str, list[Sample]]]

_US = "reconciler"
_BAR, _LEFT, _WIDTH = 18, 250, 420


def table(results: Results) -> str:
    tools = list(dict.fromkeys(tool for row in results.values() for tool in row))
    heading = ["Input", "Work", *tools, "Ratio", "Requests", "MB"]
    rows = [[*name, *_cells(by_tool, tools)] for name, by_tool in results.items()]
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))


def _cells(by_tool: dict[str, list[Sample]], tools: list[str]) -> list[str]:
    """The ratio, requests and memory are ours against the fastest peer's."""
    times = [
        spread([s.seconds for s in by_tool[tool]]) if tool in by_tool else "" for tool in tools
    ]
    peers = [samples for tool, samples in by_tool.items() if tool != _US]
    pair = [
        samples for samples in (by_tool.get(_US), min(peers, key=median, default=None)) if samples
    ]
    return [
        *times,
        f"{median(pair[1]) / median(pair[0]):.1f}x" if len(pair) == 2 else "",
        " / ".join(f"{max(sample.requests for sample in samples):,}" for samples in pair),
        " / ".join(f"{max(sample.megabytes for sample in samples):.0f}" for samples in pair),
    ]


def chart(results: Results, what: str) -> str:
    rows = {work: by_tool for (name, work), by_tool in results.items() if name == what}
    longest = max(median(samples) for by_tool in rows.values() for samples in by_tool.values())
    parts, y = (
        [_text(16, 26, f"Seconds at {what}, median; shorter is better", 'font-weight="600"')],
        44,
    )
    for work, by_tool in rows.items():
        parts.append(_text(16, y + 13, work))
        for tool, samples in by_tool.items():
            length = _WIDTH * median(samples) / longest
            colour = "#1f6feb" if tool == _US else "#a8b0ba"
            parts += [
                _text(_LEFT - 8, y + 13, tool, 'text-anchor="end"'),
                f'<rect x="{_LEFT}" y="{y}" width="{length:.0f}" height="15" fill="{colour}"/>',
                _text(_LEFT + length + 6, y + 13, f"{median(samples):.2f}"),
            ]
            y += _BAR
        y += 14
    size = f'width="{_LEFT + _WIDTH + 60}" height="{y}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}" fill="#24292f" {style}>{words}</text>'
