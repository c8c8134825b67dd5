"""How far a run has come, and how that is shown."""

import dataclasses
import sys
from typing import Any, NamedTuple

import tensorflow as tf
from tqdm import tqdm

from seq2seq_ctx.storage.paths import AnyPath

_EVALUATION_STEPS = 1000


class Budget(NamedTuple):
    """How long to train. Steps and minutes replace epochs; with both, the first reached counts."""

    epochs: float | None  # None is two, or more of a corpus too small to learn in two
    steps: int | None = None
    minutes: float | None = None
    most_epochs: float | None = None  # which may end a number of minutes early
    enough: tuple[int, int] = (600, 100)  # steps or epochs, whichever come first, if two are few
    least_steps: int = 1  # before either number of epochs counts as reached


@dataclasses.dataclass
class Progress:
    """All that a checkpoint holds besides arrays."""

    step: int = 0
    position: tuple[int, int] = (0, 0)
    epochs: float = 0.0
    seconds: float = 0.0  # spent on steps and their input, not on evaluating or saving
    units: int = 0
    recent_loss: float = 0.0  # summed since the last evaluation
    recent_units: int = 0
    loss_scale: float = 2.0**15  # used in float16 alone
    curve: list[dict[str, Any]] = dataclasses.field(default_factory=list)  # one per evaluation

    def advance(
        self, loss: float, units: int, epochs: float, position: tuple[int, int], seconds: float
    ) -> None:
        self.step += 1
        self.position, self.epochs = position, epochs
        self.seconds += seconds
        self.units += units
        self.recent_loss += loss
        self.recent_units += units

    def record(self, dev_figures: dict[str, Any]) -> dict[str, Any]:
        """Adds an evaluation to the curve, and returns its point."""
        point = {"step": self.step, "epochs": self.epochs, "seconds": self.seconds}
        point["train_loss"] = self.recent_loss / self.recent_units
        point |= {f"dev_{name}": value for name, value in dev_figures.items()}
        self.curve.append(point)
        self.recent_loss, self.recent_units = 0.0, 0
        return point

    def share_of(self, budget: Budget) -> float:
        begun = self.step / budget.least_steps
        shares = [self.step / budget.steps] if budget.steps else []
        shares += [self.seconds / 60 / budget.minutes] if budget.minutes else []
        shares += (
            [min(self.epochs / budget.most_epochs, begun)]
            if budget.most_epochs and budget.minutes
            else []
        )
        steps, epochs = budget.enough
        enough = min(self.epochs / 2, max(self.step / steps, self.epochs / epochs), begun)
        return max(shares, default=self.epochs / budget.epochs if budget.epochs else enough)

    def evaluation_due(self, budget: Budget, every: int | None) -> bool:
        """With no interval given, a corpus that takes under 1,000 steps is evaluated more often.

        That is after each tenth of the budget, though no sooner than a quarter of an epoch.
        """
        if every or self.step >= _EVALUATION_STEPS * self.epochs:
            return self.step % (every or _EVALUATION_STEPS) == 0
        point = self.curve[-1] if self.curve else {}
        last = Progress(**{key: point.get(key, 0) for key in ("step", "epochs", "seconds")})
        return self.step - last.step >= _EVALUATION_STEPS or (
            int(10 * self.share_of(budget)) > int(10 * last.share_of(budget))
            and self.epochs - last.epochs >= 0.25
        )

    def best(self) -> dict[str, Any]:
        return min(self.curve, key=lambda point: point["dev_loss"])

    def summary(self, kept: dict[str, Any]) -> dict[str, Any]:
        """A reply model's figures. `kept` is the point on the curve whose weights it has."""
        return {key: value for key, value in kept.items() if key.startswith("dev_")} | {
            "target_tokens_per_second": self.units / self.seconds,
            "train_seconds": self.seconds,
            "steps": self.step,
            "best_step": self.best()["step"],
            "epochs": self.epochs,
            "curve": self.curve,
        }

    def finished(self, budget: Budget, patience: int) -> bool:
        stalled = 0 < patience < len(self.curve) and self.best() not in self.curve[-patience:]
        return stalled or (bool(self.curve) and self.share_of(budget) >= 1)


class Monitor:
    """The progress bar and the TensorBoard log."""

    def __init__(self, name: str, unit: str, log_dir: AnyPath, share: float) -> None:
        self._unit = unit
        self._writer = tf.summary.create_file_writer(str(log_dir / name))
        self._bar = tqdm(
            desc=name,
            total=1.0,
            initial=share,
            smoothing=0.02,
            mininterval=0.3 if sys.stderr.isatty() else 30,
            maxinterval=30,
            miniters=0,
            bar_format="{desc} {percentage:3.0f}%|{bar:20}| {remaining} left{postfix}",
        )

    def stepped(self, progress: Progress, share: float, scalars: dict[str, float]) -> None:
        loss = progress.recent_loss / progress.recent_units
        speed = progress.units / progress.seconds
        status = f"step {progress.step}, loss {loss:.3f}, {speed:,.0f} {self._unit}/s"
        self._bar.set_postfix_str(status, refresh=False)
        self._bar.update(min(share, 1.0) - self._bar.n)
        if progress.step % 50 == 1:
            self._log(progress.step, scalars | {f"{self._unit}_per_second": speed})

    def evaluated(self, point: dict[str, Any]) -> None:
        scalars = {key: value for key, value in point.items() if isinstance(value, float)}
        self._log(point["step"], scalars)
        figures = ", ".join(
            f"{key.replace('_', ' ')} {value:.4g}" for key, value in scalars.items()
        )
        self._bar.write(f"step {point['step']}: {figures}", file=sys.stderr)

    def close(self) -> None:
        self._bar.close()
        self._writer.close()

    def _log(self, step: int, scalars: dict[str, float]) -> None:
        with self._writer.as_default(step):
            for name, value in scalars.items():
                tf.summary.scalar(name, value)
