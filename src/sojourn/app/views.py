"""The pages, from the reports' own styles and macros."""

import re
import secrets
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader
from starlette.requests import Request
from starlette.responses import HTMLResponse

from sojourn.app.guard import MAX_UPLOAD_BYTES, too_large
from sojourn.report.pages import environment
from sojourn.wording import for_page

POLICY = (
    "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; "
    "img-src data:; connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'"
)


@cache
def _environment() -> Environment:
    loaders = [PackageLoader("sojourn.app"), PackageLoader("sojourn.report")]
    own = environment().overlay(loader=ChoiceLoader(loaders))
    # A date field shows nothing else, and would drop it.
    own.tests = own.tests | {"day": lambda text: bool(re.fullmatch(r"(\d{4}-\d\d-\d\d)?", text))}
    own.filters = own.filters | {"for_page": for_page}
    return own


def page(request: Request, template: str, status: int = 200, **context: Any) -> HTMLResponse:
    """Only the page's own script may run."""
    nonce = secrets.token_urlsafe()
    frame = {
        "home": request.app.state.home,
        "here": None,
        "nonce": nonce,
        "limit": MAX_UPLOAD_BYTES,
        "too_large": too_large(MAX_UPLOAD_BYTES),
    }
    html = _environment().get_template(f"app-{template}.html").render(frame | context)
    return HTMLResponse(html, status, {"Content-Security-Policy": POLICY.format(nonce=nonce)})
