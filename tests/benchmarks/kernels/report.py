"""Turns results into Markdown: a table for each part, then a summary."""

from statistics import geometric_mean

from race import PEERS

FORCED = ("onednn", "simd", "reference")


def fastest_peer(result):
    """Its time and name, or None if no peer gives the answer."""
    times = result["times"]
    return min(((times[name], name) for name in PEERS if name in times), default=None)


def leads(results):
    """How many times as fast as the fastest peer tensord is, by workload."""
    return {
        name: best[0] / result["times"]["auto"]
        for name, result in results.items()
        if (best := fastest_peer(result))
    }


def over_limit(times):
    return times["auto"] / times["limit"]


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def race_table(results):
    columns = ["limit", "auto", *FORCED, *PEERS]
    columns = [c for c in columns if any(c in r["times"] for r in results.values())]
    ahead = leads(results)

    def cell(result, name):
        if name in result["differ"]:
            return "differs"
        return number(result["times"][name]) if name in result["times"] else "–"

    rows = [
        [
            name,
            *(cell(result, column) for column in columns),
            f"{over_limit(result['times']):.2f}",
            f"{ahead[name]:.2f}" if name in ahead else "–",
            ", ".join(f"`{stage}`" for stage in result["stages"]["auto"]),
        ]
        for name, result in results.items()
    ]
    header = ["tensord" if column == "auto" else column for column in columns]
    return table(["µs", *header, "Over limit", "Lead", "Stages"], rows)


def figure(what, value, where=""):
    return [what, f"{value:.2f} {where}".strip()]


def extreme(pick, what, ratios):
    name = pick(ratios, key=ratios.get)
    return figure(what, ratios[name], f"({name})")


def mean_lead(results):
    if ahead := leads(results):
        what = f"lead over the fastest peer, geometric mean of {len(ahead)}"
        yield figure(what, geometric_mean(ahead.values()))


# Each part gives its table and its figures for the summary.


def workloads(results):
    limit = geometric_mean(over_limit(r["times"]) for r in results.values())
    figures = [
        *mean_lead(results),
        figure("time over the memory limit's, geometric mean", limit),
    ]
    if ahead := leads(results):
        figures.append(extreme(min, "smallest lead", ahead))
    return race_table(results), figures


def still_ahead(results):
    return race_table(results), list(mean_lead(results))


def sweep(results):
    ahead, figures = leads(results), list(mean_lead(results))
    if ahead:
        share = sum(lead >= 0.9 for lead in ahead.values()) / len(ahead)
        figures.append(figure("share with a lead of 0.9 or more", share))
    worst = sorted(ahead, key=ahead.get)[:12]
    text = race_table({name: results[name] for name in worst})
    return f"The smallest leads; results.json has every request.\n\n{text}", figures


def graphs(results):
    figures = [figure(f"lead on {name}", x) for name, x in leads(results).items()]
    return race_table(results), figures


def ratio_table(results, base, other, header):
    """The table, and each workload's `other` time over its `base` time."""
    pairs = {name: (r["times"][base], r["times"][other]) for name, r in results.items()}
    rows = [
        [name, number(a), number(b), f"{b / a:.2f}"] for name, (a, b) in pairs.items()
    ]
    return table(["µs", *header], rows), {name: b / a for name, (a, b) in pairs.items()}


def server(results):
    text, ratios = ratio_table(
        results, "auto", "server", ["Benchmark", "Server", "Ratio"]
    )
    ratios = {n: x for n, x in ratios.items() if not n.startswith("control/")}
    if not ratios:
        return text, []
    what = "`compute_ns` over the benchmark's time"
    mean = figure(f"{what}, geometric mean", geometric_mean(ratios.values()))
    return text, [mean, extreme(max, f"{what}, highest", ratios)]


def threads(results):
    text, gains = ratio_table(results, "2", "1", ["Two threads", "One", "Gain"])
    figures = []
    for size in ("large", "small"):
        if group := {name: x for name, x in gains.items() if name.startswith(size)}:
            figures.append(extreme(min, f"smallest gain on a {size} case", group))
    return text, figures


def scale(results):
    rows, ratios = [], {}
    for name, result in results.items():
        growth = [
            result["ten_times"][k] / result["times"][k] / 10 for k in ("limit", "auto")
        ]
        ratios[name] = growth[1] / growth[0]
        rows.append([name, *(f"{x:.2f}" for x in (*growth, ratios[name]))])
    what = "growth in time per byte over the limit's"
    mean = figure(f"{what}, geometric mean", geometric_mean(ratios.values()))
    header = ["Growth in time per byte", "limit", "tensord", "Ratio"]
    return table(header, rows), [mean, extreme(max, f"{what}, highest", ratios)]


def windows(results):
    pools = {}
    for name, result in results.items():
        pool, size = name.split("/")
        pools.setdefault(pool, {})[int(size)] = result["times"]["auto"]
    sizes = sorted(set.intersection(*map(set, pools.values())))
    rows = [[pool, *(number(times[n]) for n in sizes)] for pool, times in pools.items()]
    text = table(["µs", *(f"{n}×{n}" for n in sizes)], rows)
    if len(sizes) < 2:
        return text, []
    small, large = sizes[0], sizes[-1]
    growth = {pool: times[large] / times[small] for pool, times in pools.items()}
    what = f"growth in time for {(large / small) ** 2:.0f} times the window's area"
    return text, [extreme(max, what, growth)]


PARTS = {
    "workloads": ("Workloads", workloads),
    "all_threads": ("All threads", still_ahead),
    "avx2": ("Without AVX-512", still_ahead),
    "sweep": ("Random shapes", sweep),
    "graphs": ("Whole graphs", graphs),
    "server": ("In a server", server),
    "threads": ("Two threads", threads),
    "scale": ("Ten times the size", scale),
    "windows": ("Growing windows", windows),
}


def markdown(results):
    sections, summary = [], []
    for part, (title, describe) in PARTS.items():
        if part in results:
            text, figures = describe(results[part])
            sections.append(f"## {title}\n\n{text}")
            summary += [[title, *row] for row in figures]
    sections.append(f"## Summary\n\n{table(['Part', 'Figure', 'Measured'], summary)}")
    return "\n".join(sections)


def wrong_answers(results):
    """Where tensord's implementations disagree, or every peer that ran does."""
    return [
        f"{part}/{name}"
        for part, group in results.items()
        for name, result in group.items()
        if (differ := set(result.get("differ", [])))
        and (differ - set(PEERS) or not fastest_peer(result))
    ]
