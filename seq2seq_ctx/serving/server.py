"""The web application: the chat page, and a model's routes under /v1/."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from seq2seq_ctx.serving.protocol import MAX_BODY_BYTES, RestError

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_STATIC = Path(__file__).parent / "static"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


def make_app(model_routes: Handler, model_name: str, decoding: str = "default") -> web.Application:
    """`decoding` is the one that the page starts with."""

    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(_STATIC / "chat.html")

    async def page_settings(_: web.Request) -> web.Response:
        route = f"v1/models/{quote(model_name)}"
        return web.json_response({"model": model_name, "route": route, "decoding": decoding})

    app = web.Application(client_max_size=MAX_BODY_BYTES, middlewares=[_errors_as_json])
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
        response = await handler(request)
    except RestError as error:
        response = web.json_response({"error": str(error)}, status=error.status)
    except web.HTTPException as error:
        response = web.json_response({"error": error.text}, status=error.status)
    response.headers.update(_HEADERS)
    return response
