import ast
import json
import re
from collections import Counter

from conftest import ROOT

from seq2seq_ctx.compat.settings import TranslationConfig
from seq2seq_ctx.config.settings import entries

PACKAGE = ROOT / "seq2seq_ctx"
BASE = ["errors", "runtime", "backends", "examples"]
ORDER = "config corpora text data layers kernels models assembly decoding storage inference"
ORDER = [*ORDER.split(), "evaluation", "training", "serving", "compat", "api", "cli"]
SUBPACKAGES = [part for part in ORDER if part != "api"]


def imported_by(part):
    names = set()
    for path in (*PACKAGE.glob(f"{part}/*.py"), *PACKAGE.glob(f"{part}.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return names


def parts_used_by(part):
    names = {name.split(".")[1] for name in imported_by(part) if name.startswith("seq2seq_ctx.")}
    return {name if name in BASE + ORDER else "api" for name in names}


def test_imports_run_one_way():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(SUBPACKAGES)
    for place, part in enumerate(BASE + ORDER):
        assert parts_used_by(part) <= set((BASE + ORDER)[: place + 1]), part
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
    assert targets[: len(ORDER) + 1] == ["base", *ORDER]
    for part in ORDER:
        listed = re.findall(r'":(\w+)"', text.partition(f'name = "{part}"')[2].partition("\n)")[0])
        assert set(listed) - {"base"} == parts_used_by(part) & set(ORDER) - {part}, part


def test_no_two_classes_share_a_name():
    texts = (path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py"))
    names = Counter(name for text in texts for name in re.findall(r"(?m)^class ([A-Z]\w*)", text))
    assert len(names) > 50
    assert [name for name, count in names.items() if count > 1] == []


def test_docs_list_every_setting_with_its_default():
    text = (ROOT / "docs" / "configuration.md").read_text(encoding="utf-8")
    listed = dict(re.findall(r"^\| `([\w.]+)` \| `(.*?)` \|", text, re.MULTILINE))
    expected = {
        entry.key.removeprefix("model_params."): json.dumps(entry.value)
        for entry in entries(TranslationConfig())
    }
    assert listed == expected
