"""The results as tables and a chart."""

import statistics

from engines import PEERS

ENGINES = ["tensord", *PEERS]
COLOURS = ["#0072b2", "#e69f00", "#009e73"]  # They stay apart for the colour-blind.


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def lead(result):
    peers = [time for name, time in result["times"].items() if name in PEERS]
    return min(peers) / result["times"]["tensord"] if peers else None


def cell(value, form, scale=1):
    return "–" if not value else format(value * scale, form)


def latencies(results, threads, peak):
    rows = [
        [
            name,
            cell(result.get("multiply_adds"), ".1f", 1e3 / peak / threads),
            *(cell(result["times"].get(engine), ".1f", 1e3) for engine in ENGINES),
            cell(lead(result), ".2f"),
            cell(min(result["distances"].values(), default=None), ".0e"),
        ]
        for name, result in results.items()
    ]
    unit = f"ms, {threads} thread{'s' * (threads > 1)}"
    text = table([unit, "Limit", *ENGINES, "Lead", "Difference"], rows)
    if leads := list(filter(None, map(lead, results.values()))):
        mean = statistics.geometric_mean(leads)
        text += f"\nThe lead's geometric mean is {mean:.2f}.\n"
    return text


def draw(results, path):
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 1.2 + 0.42 * len(results)), layout="constrained")
    axes = figure.subplots()
    rows = [result["times"] for result in results.values()]
    for i, (engine, colour) in enumerate(zip(ENGINES, COLOURS, strict=True)):
        ratios = [times.get(engine, 0) / times["tensord"] for times in rows]
        places = [y + (i - 1) * 0.27 for y in range(len(rows))]
        axes.barh(places, ratios, 0.24, color=colour, label=engine, zorder=2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("Time over tensord's, on one thread (less is better)")
    axes.set_yticks(range(len(rows)), list(results), fontsize=9, parse_math=False)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.grid(axis="x", color="#e6e6e6")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.legend(loc="outside upper right", ncols=len(ENGINES), frameon=False)
    # The same figures then give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "tensord", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
