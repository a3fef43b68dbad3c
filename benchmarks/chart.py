"""A saved sweep as a Markdown table and a chart: ``python -m benchmarks.chart RESULTS CHART.png``."""

import json
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.race import Lap

SMALL = 0.02  # seconds of the fastest peer: below this, the comparison is with scikit-learn
AIM = 2


def print_table(races):
    print("| Rows and queries | nearwise | Fastest peer | Ratio |\n|---|---|---|---|")
    for name, ours, peer in races:
        times = f"{ours.seconds * 1e3:,.3g} | {peer.name}, {peer.seconds * 1e3:,.3g}"
        if ours.seconds > 0.01:
            times = f"{ours.seconds * 1e3:,.0f} | {peer.name}, {peer.seconds * 1e3:,.0f}"
        print(f"| {name.replace(', euclidean', '')} | {times} | {peer.seconds / ours.seconds:.1f} |")


def draw(races, path):
    ours, theirs = (np.array([race[side].seconds for race in races]) for side in (1, 2))
    figure = Figure((7.5, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.scatter(theirs, theirs / ours, c=np.where(theirs / ours < AIM, "#c0392b", "#1f6fb2"), s=22)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.axhline(AIM, color="grey", linewidth=0.8, linestyle="--")
    axes.set(xscale="log", yscale="log", xlabel="Seconds for the fastest peer", ylabel="Times as fast")
    ticks = [1, 2, 4, 10, 20, 50]
    axes.set_yticks(ticks, [f"{tick}x" for tick in ticks])
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main(results, chart):
    large, small = [], []
    for name, ours, laps in map(json.loads, Path(results).read_text().splitlines()):
        laps = [Lap(*lap) for lap in laps]
        if laps[0].seconds > SMALL:
            large.append((name, Lap(*ours), laps[0]))
        else:
            small.append((name, Lap(*ours), next(lap for lap in laps if "scikit-learn" in lap.name)))
    large.sort(key=lambda race: race[2].seconds / race[1].seconds)
    print_table(large)
    print()
    print_table(small)
    ratios = np.array([peer.seconds / ours.seconds for _, ours, peer in large])
    mean, short = np.exp(np.log(ratios).mean()), np.count_nonzero(ratios < AIM)
    print(f"\n{len(ratios)} workloads: geometric mean {mean:.2f}x; {short} are under {AIM}x")
    draw(large, chart)


if __name__ == "__main__":
    main(*sys.argv[1:])
