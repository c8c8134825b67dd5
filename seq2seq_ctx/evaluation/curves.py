"""Plots: the loss over training, and what an FAQ's threshold trades."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from seq2seq_ctx.evaluation.measures import ANSWERING

Summaries = Mapping[str, Mapping[str, Any]]  # each model's summary.json, by its name

_SIZE = (4.0, 3.2)  # inches, whose lettering can still be read on a phone


def plot_curves(summaries: Summaries, splits: Sequence[str] = ("train", "dev")) -> Figure:
    figure = Figure(figsize=(_SIZE[0] * len(splits), _SIZE[1]), layout="constrained")
    for axes, split in zip(
        figure.subplots(1, len(splits), sharey=True, squeeze=False)[0], splits, strict=True
    ):
        lines = []
        for summary in summaries.values():
            curve = summary.get("curve", [])
            steps, losses = ([point[key] for point in curve] for key in ("step", f"{split}_loss"))
            lines += axes.plot(steps, losses, ".-")
        axes.set(xlabel="training step", ylabel=f"{split} loss, nats per token")
    axes.legend(lines, [name.replace("$", r"\$") for name in summaries])
    return figure


def plot_trade_off(figures: Mapping[str, Any]) -> Figure:
    figure, points = Figure(figsize=_SIZE, layout="constrained"), figures["trade_off"]
    axes, thresholds = figure.subplots(), [point["threshold"] for point in points]
    for key, style in zip(list(points[0])[1:], ("-", "--", ":", "-."), strict=False):
        axes.plot(thresholds, [100 * x[key] for x in points], style, label=ANSWERING[key].title)
    axes.axvline(figures["threshold"], color="grey", linewidth=0.8)
    axes.set(xlabel="threshold", ylabel="questions, %", xlim=(0, 1), ylim=(-2, 102))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure
