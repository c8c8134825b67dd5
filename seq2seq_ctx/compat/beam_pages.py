"""Draws what DumpBeams wrote as trees, in one self-contained page for each input."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from seq2seq_ctx.compat.token_files import read_vocabulary
from seq2seq_ctx.errors import DataError
from seq2seq_ctx.examples import MARKERS


def write_pages(data: Path, output_dir: Path, vocabulary: str | None) -> None:
    names = dict(enumerate([*read_vocabulary(vocabulary), *MARKERS])) if vocabulary else {}
    try:
        with np.load(data, allow_pickle=False) as saved:
            fields = [saved[name] for name in ("predicted_ids", "beam_parent_ids", "scores")]
    except (KeyError, ValueError, TypeError) as error:
        raise DataError(f"{data} was not written by this toolkit's DumpBeams.") from error
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    output_dir.mkdir(parents=True, exist_ok=True)
    for number, (ids, parents, scores) in enumerate(zip(*fields, strict=True)):
        page = environment.get_template("beams.html").render(tree=tree(ids, parents, scores, names))
        (output_dir / f"{number:06d}.html").write_text(page, encoding="utf-8")


def tree(
    ids: np.ndarray, parents: np.ndarray, scores: np.ndarray, names: dict[int, str]
) -> list[dict[str, Any]]:
    """From [steps, K] arrays to the nodes that follow START, each with those that follow it."""
    root: dict[str, Any] = {"name": MARKERS[1], "children": []}
    beams = [root] * ids.shape[1]
    for step in np.flatnonzero(ids[:, 0] >= 0):
        before, beams = beams, []
        for token, parent, score in zip(ids[step], parents[step], scores[step], strict=True):
            node = before[parent]
            if node["name"] != MARKERS[2]:
                node["children"].append({"name": names.get(token, str(token)), "children": []})
                node = node["children"][-1]
                node["score"] = score
            beams.append(node)
    return root["children"]
