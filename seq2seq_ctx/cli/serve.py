"""Serve an export over TensorFlow Serving's REST API, with a chat page at /."""

import argparse

from seq2seq_ctx import runtime
from seq2seq_ctx.config.decoding import PRESETS
from seq2seq_ctx.errors import ConfigError


def add_flags(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--export_dir", help="What the export command wrote.")
    source.add_argument("--backend", help="A running TensorFlow Serving, as http://localhost:8501.")
    parser.add_argument("--model_name", help="Its name in URLs; by default the folder's, or css.")
    parser.add_argument("--host", default="127.0.0.1", help="The address to listen on.")
    parser.add_argument(
        "--allow_host",
        default="",
        help="Host names, comma-separated, under which a proxy or a page may reach 127.0.0.1.",
    )
    parser.add_argument("--port", type=int, default=8501, help="The port to listen on.")
    parser.add_argument(
        "--decoding", default="default", choices=list(PRESETS), help="What the page starts with."
    )


def run(flags: argparse.Namespace) -> None:
    from seq2seq_ctx.serving.server import serve

    if not 0 <= flags.port <= 65535:
        raise ConfigError(f"--port is {flags.port}, but must be from 0 to 65535.")
    if flags.backend:
        from seq2seq_ctx.serving.proxy import RemoteModel

        if not flags.backend.startswith(("http://", "https://")):
            raise ConfigError(
                f"--backend is {flags.backend}, but must start with http:// or https://."
            )
        backend, _, name_in_url = flags.backend.rstrip("/").partition("/v1/models/")
        name = flags.model_name or name_in_url or "css"
        routes, acts = RemoteModel(backend, name).handle, None
    else:
        runtime.import_tensorflow()
        from seq2seq_ctx.serving.local import LocalModel
        from seq2seq_ctx.storage.paths import locate, resolved

        path = resolved(locate(flags.export_dir))
        name = (
            flags.model_name or (path.parent if (path / "saved_model.pb").exists() else path).name
        )
        model = LocalModel(path, name)
        routes, acts = model.handle, model.acts
    serve(routes, name, flags.decoding, flags.host, flags.port, flags.allow_host.split(","), acts)
