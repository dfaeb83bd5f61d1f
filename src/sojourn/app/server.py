"""Starts the page on this machine's loopback address, and stops it."""

import asyncio
import os
import secrets
import socket
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.routing import Mount

from sojourn.app.guard import LOOPBACK, Guard
from sojourn.app.routes import ROUTES, refusal
from sojourn.app.runs import Runner
from sojourn.app.sessions import Sessions
from sojourn.cli.screen import say
from sojourn.errors import DataError

SWEEP_SECONDS = 5  # small beside the time for which a session is kept


def application(token: str, port: int, runner: Runner, sessions: Sessions) -> Guard:
    """The page, behind its guard."""

    @asynccontextmanager
    async def sweeping(_: Starlette) -> AsyncIterator[None]:
        async def sweep() -> None:
            while True:
                await asyncio.sleep(SWEEP_SECONDS)
                sessions.sweep()

        task = asyncio.create_task(sweep())
        yield
        task.cancel()

    app = Starlette(
        routes=[Mount(f"/{token}", routes=ROUTES)],
        exception_handlers={HTTPException: refusal},
        lifespan=sweeping,
    )
    app.state.home, app.state.runner, app.state.sessions = f"/{token}/", runner, sessions
    return Guard(app, token, port)


def serve(port: int, browser: bool) -> None:
    """Serve until interrupted. Port 0 is any that is free."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError):
        raise DataError(
            "Port {port} is in use, or is not allowed. Choose another, or leave out {--port}.",
            code="bad-port",
            port=port,
        ) from None
    os.environ["PYTHONSAFEPATH"] = "1"  # a user's random.py must not stand in for Python's
    token, port, sessions = secrets.token_urlsafe(), listener.getsockname()[1], Sessions()
    address = f"http://{LOOPBACK}:{port}/{token}/"
    with listener, closing(Runner()) as runner, suppress(KeyboardInterrupt):
        config = uvicorn.Config(
            application(token, port, runner, sessions),
            log_level="critical",  # a log would hold the token, and a traceback patients' data
            proxy_headers=False,
            ws="wsproto",
            timeout_graceful_shutdown=1,
        )
        say(f"Sojourn is at {address}")
        say("Keep this window open while you work. Close it, or press Ctrl-C, to stop.")
        if browser:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        try:
            uvicorn.Server(config).run([listener])
        finally:
            for key in list(sessions):
                sessions.forget(key)
    with suppress(OSError):  # the terminal may be gone
        say("Sojourn has stopped, and has forgotten every file.")
