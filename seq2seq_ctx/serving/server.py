"""The web application: the chat page, and a model's routes under /v1/."""

import logging
from collections.abc import Awaitable, Callable, Collection, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from aiohttp import web
from aiohttp.http import HttpProcessingError

from seq2seq_ctx.serving.access import is_loopback, require_own_site
from seq2seq_ctx.serving.protocol import MAX_BODY_BYTES, RestError

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

# A handler is cancelled when its client hangs up.
OPTIONS: dict[str, Any] = {"access_log": None, "handler_cancellation": True}

_STATIC = Path(__file__).parent / "static"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
_CLIENTS_FAULTS = (HttpProcessingError, web.RequestPayloadError, ConnectionError)

_log = logging.getLogger("aiohttp.server")


def serve(
    model_routes: Handler,
    model_name: str,
    decoding: str,
    host: str,
    port: int,
    allowed_hosts: Collection[str] = (),
    acts: Sequence[str] | None = None,
) -> None:
    """Runs until it is interrupted. The page starts with `decoding`, and offers the `acts`."""
    app = make_app(model_routes, model_name, decoding, acts)
    if is_loopback(host):
        app.middlewares.append(_guard(allowed_hosts))
    _log.addFilter(_as_one_line)
    web.run_app(app, host=host, port=port, print=lambda text: print(text, flush=True), **OPTIONS)


def make_app(
    model_routes: Handler, model_name: str, decoding: str, acts: Sequence[str] | None = None
) -> web.Application:
    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(_STATIC / "chat.html")

    async def page_settings(_: web.Request) -> web.Response:
        route = f"v1/models/{quote(model_name)}"
        settings = {"model": model_name, "route": route, "decoding": decoding, "acts": acts}
        return web.json_response(settings)

    app = web.Application(client_max_size=MAX_BODY_BYTES, middlewares=[_errors_as_json])
    app.on_response_prepare.append(_add_headers)
    app.router.add_get("/", page)
    app.router.add_get("/settings.json", page_settings)
    app.router.add_static("/static", _STATIC)
    app.router.add_route("*", "/v1/{rest:.*}", model_routes)
    return app


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        if (request.content_length or 0) > MAX_BODY_BYTES:
            size = request.content_length
            raise RestError(f"The request has {size} bytes; the limit is {MAX_BODY_BYTES}", 413)
        return await handler(request)
    except RestError as error:
        return web.json_response({"error": str(error)}, status=error.status)
    except web.HTTPException as error:
        return web.json_response({"error": error.text}, status=error.status)
    except _CLIENTS_FAULTS as error:
        return web.json_response({"error": _described(error)}, status=400)


def _guard(allowed_hosts: Collection[str]) -> Any:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        require_own_site(request, allowed_hosts)
        return await handler(request)

    return guard


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _as_one_line(record: logging.LogRecord) -> bool:
    """aiohttp would log a traceback for a client's mistake."""
    if record.exc_info and isinstance(error := record.exc_info[1], _CLIENTS_FAULTS):
        record.msg, record.args, record.exc_info = _described(error), (), None
    return True


def _described(error: BaseException) -> str:
    return f"The request could not be read: {' '.join(str(error).split()):.200}"
