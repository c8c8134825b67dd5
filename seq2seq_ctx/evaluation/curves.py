"""Plots of the loss over training."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure


def plot_curves(summaries: Mapping[str, Mapping[str, Any]]) -> Figure:
    """Takes each model's summary.json, by its name."""
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, split in zip(figure.subplots(1, 2, sharey=True), ("train", "dev"), strict=True):
        lines = []
        for summary in summaries.values():
            curve = summary.get("curve", [])
            steps, losses = ([point[key] for point in curve] for key in ("step", f"{split}_loss"))
            lines += axes.plot(steps, losses, ".-")
        axes.set(title=f"{split} loss, nats per token", xlabel="step")
    axes.legend(lines, [name.replace("$", r"\$") for name in summaries])
    return figure
