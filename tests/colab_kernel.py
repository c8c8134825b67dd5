"""Runs the notebook's cells in one process, on the demo corpus. Drive and the chip are stand-ins.

Usage: colab_kernel.py tpu|gpu [install]. Without `install`, pip is stood in for too. It needs only
the standard library, so that it can start in a bare copy of a Colab image.
"""

import contextlib
import importlib.metadata
import io
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).resolve().parent.parent
CPU_AS_TPU = """
import sys
if "seq2seq_ctx.backends" in " ".join(sys.orig_argv):
    import jax
    jax.local_devices = lambda backend: {"tpu": jax.devices("cpu")}[backend]
"""


def stand_in_for_tpu(home):
    (home / "libtpu-0.0.50.dist-info").mkdir()
    metadata = "Metadata-Version: 2.1\nName: libtpu\nVersion: 0.0.50\n"
    (home / "libtpu-0.0.50.dist-info" / "METADATA").write_text(metadata)
    (home / "sitecustomize.py").write_text(CPU_AS_TPU)
    sys.path.insert(0, str(home))
    os.environ["PYTHONPATH"] = str(home)
    return "TPU (JAX), in bfloat16"


def stand_in_for_gpu(home):
    import tensorflow as tf

    (home / "nvidia-smi").touch(0o755)
    os.environ["PATH"] += f":{home}"
    tf.config.get_visible_devices = lambda *_: [tf.config.PhysicalDevice("GPU:0", "GPU")]
    return "GPU (TensorFlow, single), in float16"


def versions():
    return {each.name.lower(): each.version for each in importlib.metadata.distributions()}


def run_cells(home, install):
    short = "{classifier.train_epochs: 0.1, source.max_seq_len: 8, target.max_seq_len: 4}"
    (home / "short.yml").write_text(f"model_params: {short}")
    sys.modules["google.colab"], sys.stdin, names = mock.Mock(), io.StringIO("Hello!\n\n"), {}
    cells = json.loads((ROOT / "notebooks" / "colab.ipynb").read_text("utf-8"))["cells"]
    for lines in (cell["source"] for cell in cells if cell["cell_type"] == "code"):
        code = "".join(line for line in lines if not line.startswith("%"))
        run = subprocess.run if install or "pip" not in code else mock.Mock()
        with mock.patch.object(subprocess, "run", run):
            exec(code, names)
        importlib.invalidate_caches()
        names.get("for_chip", {}).update(train_steps=3)
        names |= {"SOURCE": ROOT, "HOME": home, "CONFIG": "example_configs/demo.yml,short.yml"}
    return names


def main(chip, install=False):
    os.environ["JAX_PLATFORMS"] = "cpu"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(home := Path(folder)):
        devices = {"tpu": stand_in_for_tpu, "gpu": stand_in_for_gpu}[chip](home)
        before, shown = versions(), io.StringIO()
        with contextlib.redirect_stdout(shown), contextlib.redirect_stderr(shown):
            names = run_cells(home, install)
        package, bot = names["seq2seq_ctx"], names["bot"]
        changed = {name for name, _ in before.items() - versions().items()}
        assert not changed & {"jax", "jaxlib", "libtpu", "keras", "numpy", "tensorflow"}, changed
        assert f"Training on 1 x {devices}" in shown.getvalue()
        assert f"bot: {bot.reply('Hello!').text}" in shown.getvalue()
        assert package.curves(names["model"]).axes[1].lines[0].get_xdata().tolist() == [3]
        assert (home / "serving" / "1" / "saved_model.pb").exists()
    print(chip, {name: versions().get(name) for name in ("tensorflow", "keras", "jax")})


if __name__ == "__main__":
    main(*sys.argv[1:])
