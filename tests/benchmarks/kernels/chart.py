"""Draws each contestant's time on each workload, over the memory limit's."""

import matplotlib
from matplotlib.figure import Figure

# Colours that stay apart for the colour-blind, and a shape each besides.
STYLES = {
    "auto": {
        "label": "tensord",
        "color": "#0072b2",
        "marker": "o",
        "s": 60,
        "zorder": 4,
    },
    "ONNX Runtime": {"color": "#e69f00", "marker": "s"},
    "OpenVINO": {"color": "#009e73", "marker": "D"},
    "PyTorch": {"color": "#d55e00", "marker": "^"},
    "NumPy": {"color": "#777777", "marker": "x"},
}


def draw(results, path):
    figure = Figure(figsize=(9, 1.3 + 0.26 * len(results)), layout="constrained")
    axes = figure.subplots()
    rows = [result["times"] for result in results.values()]
    for name, style in STYLES.items():
        ran = [(y, times) for y, times in enumerate(rows) if name in times]
        ratios = [times[name] / times["limit"] for _, times in ran]
        options = {"label": name, "s": 22, "zorder": 3, **style}
        axes.scatter(ratios, [y for y, _ in ran], **options)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(matplotlib.ticker.LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.xaxis.set_minor_locator(matplotlib.ticker.NullLocator())
    axes.set_xlabel("Time over the memory limit's, on one thread (less is better)")
    axes.set_yticks(range(len(rows)), list(results), fontsize=9, parse_math=False)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.grid(color="#e6e6e6")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.legend(loc="outside upper right", ncols=len(STYLES), frameon=False)
    # The same figures then give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "tensord", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
