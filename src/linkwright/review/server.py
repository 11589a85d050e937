"""The review page's server. It listens on loopback, and answers only its own page, which holds the start-up token."""

import html
import logging
import os
import secrets
import signal
import socket
import threading
import time
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import flask
import msgspec
from werkzeug.serving import WSGIRequestHandler, make_server

from linkwright.errors import LinkwrightError, RunError
from linkwright.review.desk import Desk
from linkwright.review.pages import ACTIONS, Request
from linkwright.run.folder import DATA

HOST = "127.0.0.1"
_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff"}


def application(desk: Desk, reviewer: str, token: str, decided: Callable[[], Any] = lambda: None) -> flask.Flask:
    """The token is not kept in a cookie, since a browser would send that to every other port of this host."""
    app, nonce = flask.Flask(__name__, static_folder=None, template_folder="page"), secrets.token_hex(16)
    app.config["MAX_CONTENT_LENGTH"] = 1 << 20
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )

    @app.before_request
    def guard() -> tuple[dict[str, str], int] | None:
        request = flask.request
        host = request.headers.get("Host", "")
        # Any port, so that a reviewer can come through an SSH tunnel.
        if (
            host.partition(":")[0] not in (HOST, "localhost")
            or request.headers.get("Origin", f"http://{host}") != f"http://{host}"
        ):
            return {"error": "This server answers only its own page, on this machine."}, 403
        given = request.args.get("token", "") if request.path == "/" else request.headers.get("X-Token", "")
        if not secrets.compare_digest(given.encode(), token.encode()):
            return {
                "error": "The token is missing or out of date. Open the address that `linkwright review` printed."
            }, 403
        return None

    @app.after_request
    def protect(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS | {"Content-Security-Policy": policy})
        return response

    @app.get("/")
    def page() -> str:
        return flask.render_template("review.html", nonce=nonce, reviewer=reviewer, run=desk.log.path.parent.name)

    @app.post(f"/<any({', '.join(ACTIONS)}):action>")
    def act(action: str) -> flask.Response | tuple[dict[str, str], int]:
        try:
            asked = msgspec.json.decode(flask.request.get_data(), type=Request)
            answer = ACTIONS[action](desk, asked)
        except (LinkwrightError, msgspec.DecodeError) as error:
            return {"error": str(error)}, 400
        if action in ("decide", "undo"):
            decided()
        response = flask.jsonify(answer)
        if "view" in answer:
            response.call_on_close(lambda: desk.prepare(answer["queue"], asked.reviewer, asked.window, answer["group"]))
        return response

    return app


class _Quiet(WSGIRequestHandler):
    def log(self, type: str, message: str, *args: Any) -> None:
        """A line for each request would hold the token."""


@contextmanager
def running(desk: Desk, reviewer: str, port: int = 0) -> Iterator[str]:
    """Serve in other threads. Yields the page's address."""
    token, due, stopping = secrets.token_urlsafe(24), threading.Event(), threading.Event()
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise RunError(f"Cannot listen on port {port} ({error}). Give another with --port, or leave it out.") from None
    with listener:
        app = application(desk, reviewer, token, due.set)
        server = make_server(HOST, port, app, threaded=True, request_handler=_Quiet, fd=listener.fileno())
        address = f"http://{HOST}:{listener.getsockname()[1]}/?token={token}"
    threads = [
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True),
        threading.Thread(target=_keep_applied, args=(desk, due, stopping), daemon=True),
    ]
    due.set()  # an earlier server may have been killed before it wrote its last decisions' effect
    for thread in threads:
        thread.start()
    try:
        yield address
    finally:
        stopping.set()
        due.set()
        server.shutdown()
        for thread in threads:
            thread.join()


def _keep_applied(desk: Desk, due: threading.Event, stopping: threading.Event) -> None:
    """The results follow the log, but take no more than a twentieth of the time."""
    pause = 2.0
    while due.wait() and not stopping.wait(pause):
        due.clear()
        start = time.monotonic()
        try:
            desk.apply()
        except LinkwrightError as error:
            logging.getLogger(__name__).warning("%s", error)
        pause = max(2.0, 20 * (time.monotonic() - start))
        if stopping.is_set():
            return


def serve(desk: Desk, reviewer: str, port: int, browser: bool, started: Callable[[str], Any]) -> None:
    # The browser is sent through a private file, because other users can read a command line.
    door = desk.log.path.parent / DATA / f"open-{os.getpid()}.html"
    main = threading.current_thread() is threading.main_thread()
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler) if main else None
    try:
        with running(desk, reviewer, port) as address, suppress(KeyboardInterrupt):
            started(address)
            if browser:
                door.touch(0o600)
                door.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(address)}">')
                threading.Thread(target=webbrowser.open, args=(door.as_uri(),), daemon=True).start()
            while True:
                time.sleep(3600)
    finally:
        door.unlink(missing_ok=True)
        if main:
            signal.signal(signal.SIGTERM, earlier)
