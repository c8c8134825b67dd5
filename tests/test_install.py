import shutil
import subprocess
import sys
import zipfile
from email import message_from_bytes

from conftest import CONFIGS, ROOT
from packaging.requirements import Requirement


def test_wheel_from_a_copy_without_links_holds_the_configs_and_the_version_limits(tmp_path):
    def links_and_caches(folder, names):
        return [
            name for name in names if name == "__pycache__" or (ROOT / folder / name).is_symlink()
        ]

    for name in ("seq2seq_ctx", "example_configs"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=links_and_caches)
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(*(tmp_path / "dist").iterdir()) as wheel:
        wheel.extractall(tmp_path / "site")

    script = "import seq2seq_ctx as s; print(s.__file__, s.load_config('example_configs/css.yml'))"
    shown = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path / "site", text=True
    )
    assert shown.startswith(str(tmp_path / "site"))
    assert "runs/css" in shown
    shipped = tmp_path / "site" / "seq2seq_ctx" / "example_configs"
    assert {path.name for path in shipped.iterdir()} == {path.name for path in CONFIGS.iterdir()}

    (metadata,) = (tmp_path / "site").glob("*.dist-info/METADATA")
    listed = map(Requirement, message_from_bytes(metadata.read_bytes()).get_all("Requires-Dist"))
    versions = {each.name: each.specifier for each in listed}
    assert list(versions["protobuf"].filter(["5.29.6", "6.31.0", "6.31.1"])) == ["6.31.1"]
    assert list(versions["tensorflow-text"].filter(["2.21.0", "2.21.1"])) == ["2.21.1"]
