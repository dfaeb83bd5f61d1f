"""Who may reach the page, and what is left when its work ends."""

import json
import signal
from urllib.parse import urlsplit

import psutil
import pytest

from sojourn.app.guard import MAX_FORM_BYTES, MAX_UPLOAD_BYTES
from sojourn.app.runs import Run
from sojourn.cli import main
from sojourn.clinical.examples import example_cohort
from tests.app.files import MARKUP
from tests.app.running import alive, launched, request, until, waiting

CANARY = "Canary-Patient"


def test_it_listens_on_loopback_alone(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert [own.laddr.ip for own in sockets if own.status == "LISTEN"] == ["127.0.0.1"]


def test_a_request_needs_the_token_and_the_pages_own_host_and_origin(server):
    own = urlsplit(server.address)
    step = request(server, "example/diary", b"").headers["location"]
    for path, body in ((own.path, None), (step, None), (step + "choose", b"")):
        for headers in ({}, {"Origin": f"http://{own.netloc}"}, {"Host": f"localhost:{own.port}"}):
            assert request(server, path, body, headers).status in (200, 303)
        for stranger in (
            {"Host": f"example.test:{own.port}"},
            {"Host": f"127.0.0.1:{own.port + 1}"},
            {"Host": f"example.test:{own.port}", "Origin": f"http://example.test:{own.port}"},
            {"Origin": f"http://127.0.0.1:{own.port + 1}"},
            {"Origin": "null"},
        ):
            assert request(server, path, body, stranger).status == 403
        for token in ("/", own.path[:-2] + "/", own.path.swapcase(), "/%C3%A9/"):
            refused = request(server, path.replace(own.path, token), body)
            assert refused.status == 403
            assert own.path not in refused.text
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = "dGhlIHNhbXBsZSBub25jZQ=="
    assert request(server, step + "presence", None, upgrade).status == 101
    assert request(server, step + "presence", None, upgrade | {"Origin": "null"}).status == 403
    assert request(server, step).headers["cache-control"] == "no-store"


def test_an_upload_past_the_limit_is_refused(server):
    declared = {"Content-Length": str(MAX_UPLOAD_BYTES + 1), "X-File-Name": "big.csv"}
    refused = request(server, "file", headers=declared, method="POST")
    assert (refused.status, "100 MB" in refused.text) == (413, True)
    step = request(server, "example/diary", b"").headers["location"]
    undeclared = iter([b"x" * (MAX_FORM_BYTES + 1)])
    assert request(server, step + "choose", undeclared).status == 413


def test_users_text_stays_text(server):
    cells = f'{MARKUP},seizures,"""{MARKUP}"\n1,2,{MARKUP}\n2,x{MARKUP},1\n'.encode()
    step = request(server, "file", cells, {"X-File-Name": f"{MARKUP}.csv"}).headers["location"]
    typed = f'fields=change&change="{MARKUP}&fields=id&id={MARKUP}'.encode()
    for address in (step, request(server, step + "choose", typed).headers["location"]):
        text = request(server, address).text
        assert "&lt;img src=x" in text
        assert "<img src=x" not in text


def test_a_port_that_is_taken_is_bad_input(server, capfd):
    with pytest.raises(SystemExit, match="2"):
        main(["app", "--no-browser", "--port", str(urlsplit(server.address).port)])
    assert "in use" in capfd.readouterr().err


def test_a_process_that_dies_gives_a_message():
    run = Run()
    run.process.kill()
    run.begin(None)
    assert until(lambda: run.outcome).code == "died"


def analysing(server):
    """Begin a long analysis of a file too large for a form parser to keep in memory."""
    table = example_cohort().assign(note=CANARY * 100)
    content = table.assign(patient=CANARY + table["patient"].astype(str)).to_csv(index=False)
    assert len(content) > 2**20
    step = request(server, "file", content.encode(), {"X-File-Name": "a.csv"}).headers["location"]
    step = request(server, step + "choose", b"command=fit").headers["location"]
    family, ready = psutil.Process(server.process.pid), waiting(server)
    assert request(server, step + "choose", b"run=").headers["location"] == step + "report"
    until(lambda: json.loads(request(server, step + "status").text)["tasks"])
    held = [file.path for own in (family, ready) for file in own.open_files() if file.mode != "r"]
    assert [path for path in held if path.startswith(str(server.folder))] == []
    return step, ready


@pytest.mark.slow
def test_a_cancel_a_closed_tab_and_a_kill_leave_nothing(tmp_path, browser):
    setup = "from sojourn.app import sessions, server\n"
    setup += "sessions.CLOSED_SECONDS, server.SWEEP_SECONDS = 3, 0.1"
    page = browser.new_context().new_page()
    with launched(tmp_path, setup) as server:
        step, worker = analysing(server)
        request(server, step + "cancel", b"")
        until(lambda: not alive([worker]))
        assert CANARY in request(server, step).text
        request(server, step + "forget", b"")
        assert request(server, step).status == 410

        step, worker = analysing(server)
        page.goto(urlsplit(server.address)._replace(path=step).geturl())
        page.wait_for_timeout(4000)
        assert request(server, step).status == 200
        page.close()
        until(lambda: not alive([worker]))
        assert request(server, step).status == 410

        analysing(server)
        family = psutil.Process(server.process.pid).children(recursive=True)
        server.process.send_signal(signal.SIGKILL)
        until(lambda: not alive(family))
        assert CANARY not in server.process.stdout.read()
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
