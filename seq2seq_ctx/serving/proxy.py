"""Forwards one model's routes to a real TensorFlow Serving, which a page cannot call itself."""

import re
from urllib.parse import quote

import aiohttp
from aiohttp import web

from seq2seq_ctx.serving.protocol import RestError

_TIMEOUT = aiohttp.ClientTimeout(total=30)


class RemoteModel:
    def __init__(self, backend: str, name: str) -> None:
        self._backend, self._name = backend.rstrip("/"), name

    async def handle(self, request: web.Request) -> web.StreamResponse:
        route = re.fullmatch(
            rf"/v1/models/{re.escape(self._name)}(|/metadata|:predict)", request.path
        )
        if not route:
            raise RestError(f"Only the model {self._name} is served here", 404)
        url = f"{self._backend}/v1/models/{quote(self._name)}{route[1]}"
        body, headers = await request.read(), {"Content-Type": "application/json"}
        try:
            async with aiohttp.request(
                request.method,
                url,
                data=body,
                headers=headers,
                timeout=_TIMEOUT,
                allow_redirects=False,
            ) as answer:
                return web.Response(
                    body=await answer.read(), status=answer.status, content_type="application/json"
                )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise RestError(f"The backend did not answer ({type(error).__name__})", 502) from error
