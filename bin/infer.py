"""For `python -m bin.infer`, as tf-seq2seq's users type it."""

import runpy
from pathlib import Path

runpy.run_path(str(Path(__file__).with_name("_launch.py")))["launch"]("infer")
