"""The weights that tf-seq2seq's users call FOLDER/model.ckpt-<step>."""

from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.errors import ModelError
from seq2seq_ctx.storage import models
from seq2seq_ctx.storage.folder import TENSORFLOW_1, ModelFolder
from seq2seq_ctx.storage.paths import AnyPath, locate


def snapshot_file(name: str) -> AnyPath:
    if locate(f"{name}.index").exists():
        raise ModelError(f"{name} {TENSORFLOW_1}")
    return locate(name.removesuffix(".npz") + ".npz")


def save_snapshot(folder: ModelFolder, generator: Generator, step: int, most: int) -> None:
    """Makes these weights the model's, and keeps the `most` newest by step too; 0 is all."""
    models.save(folder, generator)
    models.save(folder, generator, folder.path / f"model.ckpt-{step}.npz")
    kept = sorted(folder.path.glob("model.ckpt-*.npz"), key=lambda p: (len(p.name), p.name))
    for path in kept[:-most]:
        path.unlink()
