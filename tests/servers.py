import contextlib
import subprocess

from conftest import command, free_port


@contextlib.contextmanager
def serving(*arguments, stderr=None):
    """Runs bin/serve on a free loopback port, and yields its address."""
    port = free_port()
    line = command("serve", "--port", port, *arguments)
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=stderr, text=True) as server:
        try:
            assert f"http://127.0.0.1:{port}" in server.stdout.readline()
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()
