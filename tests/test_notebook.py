import io
import json
import subprocess
import sys
from unittest import mock

from conftest import ROOT

import seq2seq_ctx


def test_cells_train_plot_chat_and_export(tmp_path, monkeypatch, capsys):
    """Drive and pip are stood in for, and the settings are those of a short demo."""
    cells = json.loads((ROOT / "notebooks" / "colab.ipynb").read_text("utf-8"))["cells"]
    (tmp_path / "short.yml").write_text(
        "train_steps: 3\nmodel_params: {classifier.train_epochs: 1}"
    )
    monkeypatch.chdir(tmp_path)  # as on Colab, example_configs comes from the package
    monkeypatch.setitem(sys.modules, "google.colab", mock.Mock())
    monkeypatch.setattr(sys, "stdin", io.StringIO("Hello!\n\n"))
    names = {}
    for lines in (cell["source"] for cell in cells if cell["cell_type"] == "code"):
        code = "".join(line for line in lines if not line.startswith("%"))
        with mock.patch.object(
            subprocess, "run", subprocess.run if "pip" not in code else mock.Mock()
        ):
            exec(code, names)
        names |= {"HOME": tmp_path, "CONFIG": "example_configs/demo.yml,short.yml"}
    assert names["summary"]["steps"] == 3
    assert f"bot: {names['bot'].reply('Hello!').text}" in capsys.readouterr().out
    assert seq2seq_ctx.curves(names["model"]).axes[1].lines[0].get_xdata().tolist() == [3]
    assert (tmp_path / "serving" / "1" / "saved_model.pb").exists()
