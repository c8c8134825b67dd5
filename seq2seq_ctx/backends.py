"""Keras takes its backend once for each process. Work that needs the other runs in a child.

So one notebook can train on JAX, and then reply and export on TensorFlow.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle

from seq2seq_ctx import runtime
from seq2seq_ctx.errors import UserError

TENSORFLOW, JAX = "tensorflow", "jax"


_CHILD = f"import sys, {__name__} as backends; backends._serve(*sys.argv[1:])"


def loaded() -> str | None:
    """This process's backend, or None if it has not imported Keras yet."""
    return sys.modules["keras"].backend.backend() if "keras" in sys.modules else None


def call_on[Result](backend: str, function: Callable[..., Result], *arguments: Any) -> Result:
    """Calls `function` here if Keras has that backend, and otherwise in a child process."""
    if loaded() == backend:
        return function(*arguments)
    return call_in_child(backend, function, *arguments)


def call_in_child[Result](backend: str, function: Callable[..., Result], *arguments: Any) -> Result:
    """The child's messages, its result and its errors all come back, and it hears an interrupt."""
    with tempfile.TemporaryDirectory() as folder:
        call, outcome = Path(folder, "call"), Path(folder, "outcome")
        call.write_bytes(cloudpickle.dumps((function, arguments)))  # a notebook's own classes too
        with subprocess.Popen(
            [sys.executable, "-P", "-c", _CHILD, backend, call, outcome],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as child:
            try:
                _relay(child)
            except KeyboardInterrupt:
                child.send_signal(signal.SIGINT)  # a trainer then saves before it stops
                _relay(child)
                if not outcome.exists():
                    raise
        if not outcome.exists():
            raise UserError(f"The {backend} process ended early, with status {child.returncode}.")
        result, error = pickle.loads(outcome.read_bytes())
    if error is not None:
        raise error
    return result


def _relay(child: subprocess.Popen[bytes]) -> None:
    """A notebook shows what goes to `sys.stderr`, but not what a child writes by itself."""
    assert child.stdout is not None
    while text := os.read(child.stdout.fileno(), 1 << 16):
        print(text.decode(errors="replace"), end="", file=sys.stderr, flush=True)


def _serve(backend: str, call: str, outcome: str) -> None:
    runtime.keep_freed_memory()
    runtime.log_to_stderr()
    result: Any = None
    failure: BaseException | None = None
    try:
        runtime.import_tensorflow(backend)
        function, arguments = pickle.loads(Path(call).read_bytes())
        result = function(*arguments)
    except (UserError, OSError, KeyboardInterrupt) as error:
        failure = error
    except Exception:  # which might not survive pickling
        failure = RuntimeError(f"In the {backend} process:\n{traceback.format_exc()}")
    with contextlib.suppress(FileNotFoundError):  # the parent has gone
        Path(outcome).write_bytes(pickle.dumps((result, failure)))
