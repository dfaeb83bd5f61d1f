"""Lets through only the user's own browser, on the page's own address."""

import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
# A file takes about ten times its size in memory once read, and each run has a copy.
MAX_UPLOAD_BYTES = 100_000_000
MAX_FORM_BYTES = 1_000_000
REFUSED = "Sojourn answers only at the address that it printed when it started. Use that, in full."
HEADERS = {
    "Cache-Control": "no-store",  # or the browser would keep the pages on disk
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "SAMEORIGIN",
    "Cross-Origin-Resource-Policy": "same-origin",
}


@dataclass(frozen=True)
class Guard:
    """Refuses a request without the token, for another host, or from another site's page.

    The token begins every path. A cookie would be sent to every other port of this machine too.
    """

    app: ASGIApp
    token: str
    port: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        refused = scope["type"] != "lifespan" and not self._allows(scope)
        await (PlainTextResponse(REFUSED, 403) if refused else self.app)(
            scope, receive, send_guarded
        )

    def _allows(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        host, token = headers.get("host"), scope["path"].removeprefix("/").partition("/")[0]
        return (
            host in [f"{name}:{self.port}".removesuffix(":80") for name in (LOOPBACK, "localhost")]
            and headers.get("origin") in (None, f"http://{host}")
            and secrets.compare_digest(token.encode(), self.token.encode())
        )


def too_large(limit: int) -> str:
    """The refusal of an upload."""
    return (
        f"That is more than the {limit / 1e6:,.0f} MB that this page takes. Split the file by "
        "patient, or remove the columns that are not needed."
    )


async def body(request: Request, limit: int) -> bytes:
    """What was sent, in memory. Starlette's own form parser would put a large file on disk."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise HTTPException(413, too_large(limit))
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > limit:
            raise HTTPException(413, too_large(limit))
    return bytes(content)
