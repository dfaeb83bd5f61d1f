"""`sojourn app`. It stands apart from the other commands because the page calls those."""

from typing import Annotated

from sojourn.cli.commands import app
from sojourn.cli.options import option, switch


@app.command("app")
def serve(
    port: Annotated[int, option("N", "The port on this machine. By default any that is free.")] = 0,
    no_browser: Annotated[
        bool, switch("--no-browser", "Print the address without opening it.")
    ] = False,
) -> None:
    """Open a page in your browser, to drop a file on and read its report."""
    from sojourn.app import server

    server.serve(port, not no_browser)
