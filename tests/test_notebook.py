import subprocess
import sys

import pytest
from conftest import ROOT


@pytest.mark.slow
def test_one_kernel_trains_on_a_tpu_and_then_plots_chats_and_exports():
    """`make test-colab` does the same for both chips, with Colab's own packages."""
    line = [sys.executable, ROOT / "tests" / "colab_kernel.py", "tpu"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
