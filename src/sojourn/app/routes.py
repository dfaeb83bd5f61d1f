"""What each address does. No address or title holds anything from a file: history keeps them."""

import io
import re
import time
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import parse_qs, quote, unquote

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket

from sojourn.app import fields, questions
from sojourn.app.examples import EXAMPLES, example
from sojourn.app.guard import MAX_FORM_BYTES, MAX_UPLOAD_BYTES, body
from sojourn.app.order import COMMANDS, Order
from sojourn.app.reading import Reading, read
from sojourn.app.sessions import Session, Step
from sojourn.app.views import page
from sojourn.cli.held import Files
from sojourn.data.formats.upload import Upload
from sojourn.errors import DataError

PASTED = "pasted.txt"
FORGOTTEN = (
    "Sojourn has forgotten that file, as it does once its page is closed. Nothing of it was kept."
)


@dataclass(frozen=True)
class Place:
    """The step that a request is about."""

    request: Request
    session: Session
    number: int

    @classmethod
    def of(cls, request: Request) -> "Place":
        session = request.app.state.sessions.get(request.path_params["key"])
        if session is None or request.path_params["step"] >= len(session.steps):
            raise HTTPException(410, FORGOTTEN)
        session.heard = time.monotonic()
        return cls(request, session, request.path_params["step"])

    @property
    def step(self) -> Step:
        return self.session.steps[self.number]

    @property
    def address(self) -> str:
        return f"{self.request.app.state.home}{self.session.key}/{self.number}/"

    def then(self, order: Order) -> "Place":
        """The step that has this order, which is a new one if anything has changed."""
        return self if order == self.step.order else replace(self, number=self.session.add(order))

    def go(self, to: str = "") -> Response:
        return RedirectResponse(self.address + to, 303)

    async def reading(self) -> Reading:
        if self.step.reading is None:
            with self.session.held():
                self.step.reading = await run_in_threadpool(read, self.step.order)
            self.step.order = self.step.reading.order
        return self.step.reading

    def show(self, template: str, **context: Any) -> Response:
        return page(self.request, template, here=self.address, order=self.step.order, **context)

    def files(self) -> Files:
        if self.step.run is None or not isinstance(self.step.run.outcome, dict):
            raise HTTPException(404)
        return self.step.run.outcome


async def _form(request: Request) -> fields.Form:
    text = (await body(request, MAX_FORM_BYTES)).decode(errors="replace")
    form = parse_qs(text, keep_blank_values=True)
    return {name: [value.strip() for value in values] for name, values in form.items()}


async def _upload(request: Request) -> tuple[Upload, bool]:
    """The file, and whether it was pasted. Its name comes in a header, to keep it out of URLs."""
    name = re.split(r"[/\\]", unquote(request.headers.get("x-file-name", "")))[-1]
    name = "".join(filter(str.isprintable, name))
    return Upload(name or PASTED, await body(request, MAX_UPLOAD_BYTES)), not name


def _begin(request: Request, order: Order) -> Response:
    return Place(request, request.app.state.sessions.begin(order), 0).go()


async def start(request: Request) -> Response:
    """Ask for a file."""
    return page(request, "start", examples=EXAMPLES)


async def first_file(request: Request) -> Response:
    """Begin with the user's file."""
    return _begin(request, Order({}).with_file("file", *await _upload(request)))


async def try_example(request: Request) -> Response:
    """Begin with a simulated one."""
    if request.path_params["name"] not in EXAMPLES:
        raise HTTPException(404)
    return _begin(request, await run_in_threadpool(example, request.path_params["name"]))


async def check(request: Request) -> Response:
    """Ask the next question, or show what was understood."""
    place = Place.of(request)
    reading = await place.reading()
    shown = {
        "reading": reading,
        "question": _question(place.step, reading),
        "sections": fields.sections(reading.order, reading.columns),
        "commands": COMMANDS,
        "pasted": _pasted(reading.order),
        "cancelled": place.step.cancelled,
        "running": place.step.run is not None and place.step.run.outcome is None,
        "unanswered": "incomplete" in request.query_params,
    }
    return place.show("check", **shown)


def _pasted(order: Order) -> str:
    """Cells that were pasted, to be corrected in place, since the user has no file of them."""
    file = order.files["file"]
    own = "file" in order.made and file.name == PASTED and len(file.content) <= MAX_FORM_BYTES
    return file.content.decode(errors="replace") if own else ""


def _question(step: Step, reading: Reading) -> questions.Question | None:
    if step.run and isinstance(step.run.outcome, DataError):
        return questions.from_error(step.run.outcome, step.order, reading.columns)
    return reading.question


async def answer(request: Request) -> Response:
    """Take the answer to a step's question."""
    place, form = Place.of(request), await _form(request)
    question, chosen = _question(place.step, await place.reading()), form.get("answer", [""])[0]
    order = None
    if question and chosen in map(str, range(len(question.answers))):
        entered = [text for text in form.get(f"entry-{chosen}", ()) if text]
        order = question.answered(place.step.order, int(chosen), entered)
    return place.go("?incomplete") if order is None else place.then(order).go()


async def choose(request: Request) -> Response:
    """Take the form, and run the analysis if that was asked for and nothing is in doubt."""
    place, form = Place.of(request), await _form(request)
    place = place.then(fields.filled(place.step.order, form))
    if "run" not in form or (await place.reading()).question:
        return place.go()
    if place.step.run is None or isinstance(place.step.run.outcome, DataError):
        place.session.cancel()
        place.step.run, place.step.cancelled = request.app.state.runner.run(place.step.order), False
    return place.go("report")


async def another_file(request: Request) -> Response:
    """Take a corrected file, or one that an option names. The choices are kept."""
    place, role = Place.of(request), request.path_params["role"]
    order = place.step.order
    if role != "file" and not (role in order.parameters and order.parameters[role].type is Path):
        raise HTTPException(404)
    return place.then(order.with_file(role, *await _upload(request))).go()


async def report(request: Request) -> Response:
    """Show the progress, and then the report."""
    place = Place.of(request)
    if place.step.run is None or isinstance(place.step.run.outcome, DataError):
        return place.go()
    if place.step.run.outcome is None:
        return place.show("running")
    return place.show("report", single="report.html" in place.files())


async def status(request: Request) -> Response:
    """How the analysis is going."""
    try:
        run = Place.of(request).step.run
    except HTTPException:
        return JSONResponse({"kept": False, "running": False})
    if run is None or run.outcome is not None:
        return JSONResponse({"kept": True, "running": False})
    tasks, seconds = [task._asdict() for task in run.tasks], int(time.monotonic() - run.began)
    return JSONResponse({"kept": True, "running": True, "tasks": tasks, "seconds": seconds})


async def cancel(request: Request) -> Response:
    """Stop the analysis."""
    place = Place.of(request)
    place.step.cancel()
    return place.go()


async def presence(socket: WebSocket) -> None:
    """Each page holds a connection open. It drops however the tab ends, even in a crash."""
    await socket.accept()
    if (session := socket.app.state.sessions.get(socket.path_params["key"])) is None:
        await socket.close()
        return
    with session.held():
        await socket.receive()


async def forget(request: Request) -> Response:
    """Drop everything now."""
    request.app.state.sessions.forget(request.path_params["key"])
    return RedirectResponse(request.app.state.home, 303)


async def result(request: Request) -> Response:
    """One of the files, to read in the page."""
    files, name = Place.of(request).files(), request.path_params["name"]
    if name not in files:
        raise HTTPException(404)
    if name.endswith(".html"):
        return Response(files[name], media_type="text/html")
    return _attachment(PurePosixPath(name).name, files[name])


async def download(request: Request) -> Response:
    """The report alone, or every file with whatever is needed to repeat the run."""
    place, ending = Place.of(request), request.path_params["ending"]
    files, order = place.files(), place.step.order
    name = f"{PurePosixPath(order.files['file'].name).stem}-report.{ending}"
    if ending == "html" and "report.html" in files:
        return _attachment(name, files["report.html"])
    if ending != "zip":
        raise HTTPException(404)
    made = {file.name: file.content for role, file in order.files.items() if role in order.made}
    every = files | made | {"command.txt": f"{order.command_line()}\n".encode()}
    return _attachment(name, await run_in_threadpool(_zipped, every))


def _zipped(files: Files) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, file in files.items():
            archive.writestr(name, file)
    return content.getvalue()


def _attachment(name: str, content: bytes) -> Response:
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(content, headers=headers, media_type="application/octet-stream")


async def refusal(request: Request, error: Any) -> Response:
    """Any refusal past the guard, as a page with a way on."""
    if "x-file-name" in request.headers:  # the page's script shows it
        return Response(error.detail, error.status_code, media_type="text/plain")
    text = "There is nothing at this address." if error.status_code in (404, 405) else error.detail
    return page(request, "gone", error.status_code, text=text)


STEP = "/{key}/{step:int}/"
ROUTES = [
    Route("/", start),
    Route("/file", first_file, methods=["POST"]),
    Route("/example/{name}", try_example, methods=["POST"]),
    Route(STEP, check),
    Route(STEP + "answer", answer, methods=["POST"]),
    Route(STEP + "choose", choose, methods=["POST"]),
    Route(STEP + "file/{role}", another_file, methods=["POST"]),
    Route(STEP + "report", report),
    Route(STEP + "status", status),
    Route(STEP + "cancel", cancel, methods=["POST"]),
    WebSocketRoute(STEP + "presence", presence),
    Route(STEP + "forget", forget, methods=["POST"]),
    Route(STEP + "results/{name:path}", result),
    Route(STEP + "download.{ending}", download),
]
