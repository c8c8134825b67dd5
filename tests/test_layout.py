import ast
import json
import re

from conftest import ROOT

from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.config.settings import entries

PACKAGE = ROOT / "seq2seq_ctx"
ORDER = "errors runtime config corpora text data layers models decoding inference evaluation"
ORDER = [*ORDER.split(), "training", "serving", "cli"]


def imported_by(part):
    names = set()
    for path in (PACKAGE / part).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return names


def parts_used_by(part):
    return {name.split(".")[1] for name in imported_by(part) if name.startswith("seq2seq_ctx.")}


def test_imports_run_one_way():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(ORDER[2:])
    for place, part in enumerate(ORDER):
        assert parts_used_by(part) <= set(ORDER[: place + 1]), part
    assert "models" not in parts_used_by("decoding")
    assert not [
        name for name in imported_by("config") | imported_by("corpora") if "tensorflow" in name
    ]
    inference = {
        name for name in imported_by("serving") if name.startswith("seq2seq_ctx.inference")
    }
    assert {name.split(".")[2] for name in inference} == {"exported", "batches"}


def test_build_file_has_a_target_for_each_subpackage_with_what_it_imports():
    targets = re.findall(r'name = "(\w+)",.*?\n\)', text := (ROOT / "BUILD").read_text(), re.DOTALL)
    assert targets[: len(ORDER) - 1] == ["base", *ORDER[2:]]
    for part in ORDER[2:]:
        listed = re.findall(r'":(\w+)"', text.partition(f'name = "{part}"')[2].partition("\n)")[0])
        assert set(listed) - {"base"} == parts_used_by(part) & set(ORDER[2:]) - {part}, part


def test_docs_list_every_setting_with_its_default():
    text = (ROOT / "docs" / "configuration.md").read_text(encoding="utf-8")
    listed = dict(re.findall(r"^\| `([\w.]+)` \| `(.*?)` \|", text, re.MULTILINE))
    expected = {
        entry.key.removeprefix("model_params."): json.dumps(entry.value)
        for entry in entries(Config())
    }
    assert listed == expected
