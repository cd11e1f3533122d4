"""Check one record at a time over HTTP, on this machine only.

python examples/serve.py line3.okm --port 8000
curl http://127.0.0.1:8000/check -d '{"mass": 10.2, "width": 30}'

It has no passwords and no encryption. To serve other machines, put `answer` in a real web server.
"""

import argparse
import json
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import offkilter as ok

MOST_BYTES = 1 << 20
NOT_FOUND = HTTPStatus.NOT_FOUND, {"error": "POST one record as JSON to /check."}

type Answer = tuple[HTTPStatus, dict[str, Any]]


def answer(model: ok.Detector, body: bytes) -> Answer:
    try:
        record = json.loads(body)
        json.dumps(record, ensure_ascii=False).encode()  # refuses half of a character
    except (ValueError, RecursionError) as error:
        return HTTPStatus.BAD_REQUEST, {"error": f"The body is not JSON: {error}."}
    if not isinstance(record, dict):
        return HTTPStatus.BAD_REQUEST, {"error": 'Send one JSON object, as {"column": value}.'}
    try:
        return HTTPStatus.OK, model.check_record(record)
    except ok.OffkilterError as error:
        return HTTPStatus.BAD_REQUEST, {"error": str(error)}


def make_server(model: ok.Detector, port: int) -> ThreadingHTTPServer:
    """One model is safe for many threads."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10  # seconds, so that a silent client does not hold a thread

        def do_POST(self) -> None:
            length = self.headers.get("Content-Length", "")
            if not length.isdecimal():
                self.reply(HTTPStatus.LENGTH_REQUIRED, {"error": "Send a Content-Length."})
            elif float(length) > MOST_BYTES:
                self.reply(HTTPStatus.CONTENT_TOO_LARGE, {"error": "Send at most 1 MiB."})
            else:
                body = self.rfile.read(int(length))
                self.reply(*(answer(model, body) if self.path == "/check" else NOT_FOUND))

        def do_GET(self) -> None:
            self.reply(*NOT_FOUND)

        def reply(self, status: HTTPStatus, content: dict[str, Any]) -> None:
            body = json.dumps(content, allow_nan=False).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a model saved by offkilter fit")
    parser.add_argument("--port", type=int, default=8000, help="0 takes any that is free")
    arguments = parser.parse_args()
    try:
        server = make_server(ok.load(arguments.model), arguments.port)
    except ok.OffkilterError as error:
        parser.error(str(error))
    except (OSError, OverflowError) as error:
        parser.error(f"Port {arguments.port} cannot be used ({error}). Give another with --port.")
    print(f"POST records to http://127.0.0.1:{server.server_port}/check", flush=True)
    with server, suppress(KeyboardInterrupt):
        server.serve_forever()
