"""The results as Markdown tables and a chart."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from quantized import Race
from single_ops import Gain
from whole_models import BF16, OPENVINO, ORT, ORT_OPTIMISED, OURS, UNFUSED, Case

Limits = dict[int, dict[str, Any]]
PEERS = (ORT, ORT_OPTIMISED, OPENVINO)


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [heads, ["---", *["---:"] * (len(heads) - 1)], *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def milliseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds * 1e3:.{1 if seconds >= 1e-3 else 3}f}"


def speedup(case: Case | Race, peers: Sequence[str] = (ORT,)) -> float:
    return min(case.seconds[peer] for peer in peers if peer in case.seconds) / case.seconds[OURS]


def share_of_limit(case: Case, limits: Limits) -> str:
    """Of whichever limit is nearer."""
    fma = case.flops / limits[case.threads]["flops"]
    memory = case.streamed_bytes / limits[case.threads]["bandwidth"]
    return f"{max(fma, memory) / case.seconds[OURS]:.0%} {'FMA' if fma > memory else 'memory'}"


def speed_table(cases: Sequence[Case], limits: Limits) -> str:
    engines = (OURS, UNFUSED, *PEERS)
    rows: list[Sequence[object]] = [
        (
            case.title,
            case.threads,
            *(milliseconds(case.seconds.get(engine)) for engine in engines),
            f"{speedup(case):.2f}x",
            f"{speedup(case, PEERS):.2f}x",
            share_of_limit(case, limits),
        )
        for case in cases
    ]
    means = (geometric_mean(speedup(case, peers) for case in cases) for peers in ((ORT,), PEERS))
    rows.append(
        ("Geometric mean", *[""] * (1 + len(engines)), *(f"**{x:.2f}x**" for x in means), "")
    )
    heads = ("Time in ms", "Threads", *engines, f"Over {ORT}", "Over best peer", "Share of limit")
    return table(heads, rows)


def quantized_table(races: Sequence[Race]) -> str:
    engines = (OURS, ORT, OPENVINO)
    rows: list[Sequence[object]] = [
        (
            race.title,
            race.threads,
            *(milliseconds(race.seconds.get(engine)) for engine in engines),
            *(f"{speedup(race, peers):.2f}x" for peers in ((ORT,), PEERS)),
        )
        for race in races
    ]
    means = (geometric_mean(speedup(race, peers) for race in races) for peers in ((ORT,), PEERS))
    rows.append(("Geometric mean", *[""] * (1 + len(engines)), *(f"**{x:.2f}x**" for x in means)))
    return table(("Time in ms", "Threads", *engines, f"Over {ORT}", "Over best peer"), rows)


def bf16_table(cases: Sequence[Case]) -> str:
    return table(
        ("`--precision bf16`", "Threads", "ms", "Over our f32", f"Over {ORT}'s f32"),
        (
            (
                case.title,
                case.threads,
                milliseconds(bf16),
                *(f"{case.seconds[other] / bf16:.2f}x" for other in (OURS, ORT)),
            )
            for case in cases
            if (bf16 := case.seconds.get(BF16))
        ),
    )


def memory_table(cases: Sequence[Case]) -> str:
    return table(
        (
            "Memory in MB",
            "Weights",
            "Activations",
            "Peak resident",
            "(Peak - activations) / weights",
        ),
        (
            (
                case.title,
                *(
                    f"{size / 1e6:.0f}"
                    for size in (case.weight_bytes, case.activation_bytes, case.peak_bytes)
                ),
                f"{(case.peak_bytes - case.activation_bytes) / case.weight_bytes:.2f}",
            )
            for case in cases
            if case.threads == 2
        ),
    )


def gain_table(gains: Sequence[Gain]) -> str:
    cells: dict[str, list[str]] = {}
    for gain in gains:
        times = f"{milliseconds(gain.before)} → {milliseconds(gain.after)}"
        cells.setdefault(gain.title, []).extend((times, f"{gain.before / gain.after:.2f}x"))
    heads = ("Before and after `apply`", "1 thread, ms", "Gain", "2 threads, ms", "Gain")
    return table(heads, ((title, *row) for title, row in cells.items()))


def limits_table(limits: Limits) -> str:
    return table(
        ("Threads", "FMA, GFLOP/s", "Memory reads, GB/s"),
        (
            (threads, f"{limit['flops'] / 1e9:.0f}", f"{limit['bandwidth'] / 1e9:.1f}")
            for threads, limit in limits.items()
        ),
    )


def markdown(
    cases: Sequence[Case], races: Sequence[Race], gains: Sequence[Gain], limits: Limits
) -> str:
    tables = [speed_table(cases, limits), bf16_table(cases), memory_table(cases)] if cases else []
    tables += [quantized_table(races)] if races else []
    return "\n\n".join([*tables, *([gain_table(gains)] if gains else []), limits_table(limits)])


def draw_chart(cases: Sequence[Case], path: Path) -> None:
    colours = {OURS: "#0b6bcb", UNFUSED: "#9cc3ec", ORT_OPTIMISED: "#8a8a8a", OPENVINO: "#e09f3e"}
    figure = Figure(figsize=(9, 5), layout="constrained")
    for threads, axes in enumerate(figure.subplots(1, 2, sharex=True, sharey=True), 1):
        shown = [case for case in cases if case.threads == threads]
        for place, (engine, colour) in enumerate(colours.items()):
            ratios = {
                row + 0.2 * (place - 1.5): case.seconds[ORT] / case.seconds[engine]
                for row, case in enumerate(shown)
                if engine in case.seconds
            }
            bars = axes.barh(list(ratios), list(ratios.values()), 0.2, color=colour, label=engine)
            if engine == OURS:
                axes.bar_label(bars, fmt="%.2fx", padding=2, fontsize=8)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_yticks(range(len(shown)), [case.title for case in shown])
        axes.set(title=f"{threads} thread{'s' * (threads > 1)}", xlabel=f"Speed over {ORT}")
        axes.margins(x=0.12)
        axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "rwengine"}):
        figure.savefig(path, metadata={"Date": None})
