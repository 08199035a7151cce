"""The results as lines for a terminal, tables for the docs, and a chart."""

import re
from math import log

#: Each workload's title, and its goal: the fastest peer's CPU over ours.
WORKLOADS = {
    "cold": ("Cold start, 12 tools, one round", 2.5),
    "round": ("12 tools, 3 parallel calls, answer", 2.5),
    "history": ("128 tools, 100 messages, one request", 5),
    "steps": ("20 steps with 2 KB results", 4),
    "burst": ("100 KB of arguments in 5,000 events, at once", 5),
    "trickle": ("The same, one event at a time", 3),
    "concurrent": ("200 concurrent async rounds", 4),
    "cold-async": ("Cold start, async", 2),
    "round-async": ("One async round", 2),
    "trickle-async": ("One event at a time, async", 2),
    "convert": ("Convert 12 tools and 20 messages", 2),
    "convert-unseen": ("The same, with schemas never seen before", 2),
    "convert-short": ("Convert 1 tool and 4 messages", 2),
    "convert-recorded": ("Convert recorded requests", 2),
}
OURS = ("toolwire", "bare", "unfitted", "checked")
#: These do not assemble Gemini's streamed arguments.
KNOWN_FAILURES = {
    (peer, workload, "gemini")
    for peer in ("pydantic-ai", "langchain")
    for workload in ("burst", "trickle")
}
COLOURS = ("#0072b2", "#56b4e9", "#d55e00", "#009e73")


def row(workload, dialect, figures):
    peers = {name: one["ms"] for name, one in figures.items() if name not in OURS and "ms" in one}
    ours, best = figures["toolwire"].get("ms"), min(peers, key=peers.get, default=None)
    ratio = peers[best] / ours if best and ours else None
    # A peer that failed might have been the fastest, so the goal is then unproven.
    failed = {(name, workload, dialect) for name, one in figures.items() if "ms" not in one}
    short = ratio is not None and ratio < WORKLOADS[workload][1]
    missed = short or not failed <= KNOWN_FAILURES
    verdict = {"fastest_peer": best, "ratio": ratio, "missed": missed}
    return {"workload": workload, "dialect": dialect, "figures": figures, **verdict}


def line(row):
    goal = f"{'MISSED' if row['missed'] else 'goal'} {WORKLOADS[row['workload']][1]}x"
    if row["ratio"] is None and not row["missed"]:
        goal = "no peer"
    figures = " | ".join(
        f"{name} {one['error'][:200]}"
        if "error" in one
        else f"{name} {_ms(one['ms'])} ms {one['mb']:.0f} MB"
        for name, one in row["figures"].items()
    )
    return f"{row['workload']:14} {row['dialect']:16} {_times(row):>6} {goal:11} {figures}"


def publish(results, docs):
    """Replace what stands between each pair of markers in speed.md, and the chart."""
    rows, page = results["rows"], (docs / "speed.md").read_text()
    dialects = list(dict.fromkeys(row["dialect"] for row in rows))
    names = list(dict.fromkeys(name for row in rows for name in row["figures"]))
    ratios, details = {}, []
    for row in rows:
        title, goal = WORKLOADS[row["workload"]]
        cell = f"{_times(row)} (missed)" if row["missed"] else _times(row)
        ratios.setdefault(title, [f"{title} (`{row['workload']}`)", f"{goal}x"]).append(cell)
        cells = [_cell(row["figures"].get(name)) for name in names]
        details.append([f"`{row['workload']}`", row["dialect"], *cells])
    peers = ", ".join(f"{n} {v}" for n, v in results["versions"].items() if n != "toolwire")
    sections = {
        "ratios": _table(["Workload", "Goal", *dialects], ratios.values()),
        "figures": _table(["Workload", "Dialect", *names], details),
        "machine": f"Medians of {results['repeats']} on {results['machine']}. Peers: {peers}.",
    }
    for name, text in sections.items():
        page = re.sub(rf"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", rf"\g<1>{text}\n\2", page)
    (docs / "speed.md").write_text(page)
    (docs / "speed.svg").write_text(chart(rows))


def chart(rows):
    """A bar for each row's ratio, on a logarithmic axis that starts at parity."""
    rows = [row for row in rows if row["ratio"]]
    colours = dict(zip(dict.fromkeys(row["dialect"] for row in rows), COLOURS, strict=False))
    most = max([2, *(row["ratio"] for row in rows)])

    def x(ratio):
        return round(310 + 400 * log(max(ratio, 1)) / log(most))

    def text(x, y, words, more=""):
        return f'<text x="{x}" y="{y}" {more}>{words}</text>'

    marks = [text(10, 20, "The fastest peer's client CPU over toolwire's (log scale)")]
    for at, (name, colour) in enumerate(colours.items()):
        marks.append(text(10 + 140 * at, 42, f"&#9632; {name}", f'fill="{colour}"'))
    y, workload = 45, None
    for row in rows:
        if row["workload"] != workload:
            y, workload = y + 12, row["workload"]
            marks.append(text(300, y + 11, WORKLOADS[workload][0], 'text-anchor="end"'))
        end, fill = x(row["ratio"]), colours[row["dialect"]]
        marks.append(f'<rect x="{x(1)}" y="{y}" width="{end - x(1)}" height="11" fill="{fill}"/>')
        marks.append(text(end + 4, y + 10, _times(row), 'font-size="11"'))
        y += 13
    ticks = [n for n in (1, 2, 5, 10, 20, 50) if n <= most]
    marks += [text(x(n), y + 18, f"{n}x", 'text-anchor="middle"') for n in ticks]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{y + 28}" font-size="12" '
        'font-family="sans-serif">\n<rect width="100%" height="100%" fill="white"/>\n'
        + "\n".join([*marks, "</svg>\n"])
    )


def _times(row):
    return f"{row['ratio']:.1f}x" if row["ratio"] else "-"


def _ms(ms):
    return f"{ms:,.0f}" if ms >= 100 else f"{ms:.3g}"


def _cell(one):
    return (
        "" if one is None else "fails" if "error" in one else f"{_ms(one['ms'])} / {one['mb']:.0f}"
    )


def _table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
