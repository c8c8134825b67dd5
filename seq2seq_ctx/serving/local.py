"""TensorFlow Serving's predict, status and metadata routes, answered from an export."""

import asyncio
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf
from aiohttp import web
from google.protobuf.json_format import MessageToDict

from seq2seq_ctx.errors import ModelError
from seq2seq_ctx.inference import exported
from seq2seq_ctx.inference.batches import Columns
from seq2seq_ctx.serving.protocol import RestError, format_response, parse_request
from seq2seq_ctx.serving.scheduler import Scheduler
from seq2seq_ctx.storage.paths import AnyPath

_ROUTE = re.compile(
    r"/v1/models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?P<action>|/metadata|:predict)"
)
_SENT_AT_ONCE = 1 << 16  # characters
# TensorFlow takes seconds over a signature's first call. A client's default and the chat page's
# are called at start-up; all those of a chat model would keep the server closed for minutes.
_WARMED = {"serving_default", "nbest", "tag_turns"}


class LocalModel:
    """Serves the version that is newest at start-up."""

    def __init__(self, export_dir: AnyPath, name: str) -> None:
        path = exported.find_version(export_dir)
        if path is None:
            raise ModelError(f"{export_dir} holds no export. Make one with the export command.")
        self._name, self._version = name, int(path.name) if path.name.isdecimal() else 1
        self._export = exported.open_export(path)
        self.acts = self._export.labels
        self._types = {
            signature: {
                name: bytes if spec.dtype == tf.string else int
                for name, spec in function.structured_input_signature[1].items()
            }
            for signature, function in self._export.signatures.items()
        }
        self._definitions = {
            signature: MessageToDict(
                definition,
                always_print_fields_with_no_presence=True,
                preserving_proto_field_name=True,
            )
            for signature, definition in exported.read_meta_graph(path).signature_def.items()
        }
        self._scheduler = Scheduler(self._run, self._export.load)
        with ThreadPoolExecutor() as pool:
            list(pool.map(self._warm_up, _WARMED & self._types.keys()))

    async def handle(self, request: web.Request) -> web.StreamResponse:
        route = _ROUTE.fullmatch(request.path)
        if not route or request.method != ("POST" if route["action"] == ":predict" else "GET"):
            raise RestError(f"Malformed request: {request.method} {request.path}")
        if route["name"] != self._name or int(route["version"] or self._version) != self._version:
            wanted = f"Specific({route['name']}, {route['version']})" if route["version"] else None
            wanted = wanted or f"Latest({route['name']})"
            raise RestError(f"Servable not found for request: {wanted}", 404)
        if route["label"]:
            raise RestError(f"Unrecognized servable version label: {route['label']}")
        version = str(self._version)
        if route["action"] == ":predict":
            signature, inputs, by_row = parse_request(await request.read(), self._types)
            rows = await self._scheduler.predict(signature, inputs)
            return await _sent(request, format_response(rows, by_row))
        if route["action"] == "/metadata":
            spec = {"name": self._name, "signature_name": "", "version": version}
            metadata = {"signature_def": {"signature_def": self._definitions}}
            return web.json_response({"model_spec": spec, "metadata": metadata})
        healthy = {"error_code": "OK", "error_message": ""}
        status = {"version": version, "state": "AVAILABLE", "status": healthy}
        return web.json_response({"model_version_status": [status]})

    def _warm_up(self, signature: str) -> None:
        self._run(signature, {name: [kind()] for name, kind in self._types[signature].items()})

    def _run(self, signature: str, inputs: Columns) -> dict[str, np.ndarray]:
        return exported.call(self._export[signature], inputs)


async def _sent(request: web.Request, pieces: Iterable[str]) -> web.StreamResponse:
    """A long answer goes out as it is written, and other clients are served in between."""
    stream, text = web.StreamResponse(headers={"Content-Type": "application/json"}), ""
    for piece in pieces:
        if len(text := text + piece) > _SENT_AT_ONCE:
            await stream.prepare(request)
            await stream.write(text.encode())
            await asyncio.sleep(0)
            text = ""
    if not stream.prepared:
        return web.json_response(text=text)
    await stream.write_eof(text.encode())
    return stream
