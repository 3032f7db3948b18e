"""Loopback servers beside the sandbox: a proxy that injects faults, and an admission webhook."""

import json
import socket
import ssl
import struct
import threading
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from reconciler.sandbox.credentials import write_kubeconfig
from tests.support.api import connect


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # The other side may be killed at any moment.
            super().handle()

    def log_message(self, *_):
        pass

    def content(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def answer(self, code, body, length=None):
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "0")
        self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def _serving(sandbox, handler):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*(sandbox.ca_file.with_name(f"server.{end}") for end in ("crt", "key")))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket.listen(128)
        server.socket = tls.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@dataclass(frozen=True)
class Call:
    method: str
    path: str

    @property
    def writes(self):
        return self.method != "GET" and "dryRun" not in self.path


class Proxy:
    """`rule(call)` gives the fault for each request, or None to let it through.

    A status code is answered in the server's place, and so are `reset`, `hang`, `page` (a web
    server's own 404) and `expired` (a watch's 410). With `lost`, `cut` and `short` the server does
    get the request: its answer is dropped, breaks off, or is halved under a fitting length.
    """

    def __init__(self, sandbox, kubeconfig):
        self.sandbox = sandbox
        self.kubeconfig = kubeconfig
        self.rule = lambda call: None
        self.injected = []
        self._under_way = 0
        self._changed = threading.Condition()

    @contextmanager
    def serving(self):
        with _serving(self.sandbox, type("Handler", (_Relay,), {"proxy": self})) as url:
            write_kubeconfig(self.kubeconfig, url, self.sandbox.ca_file, self.sandbox.token)
            yield self

    def settle(self):
        """Returns once the server has answered all that was passed on."""
        with self._changed:
            assert self._changed.wait_for(lambda: not self._under_way, timeout=60)

    @contextmanager
    def judging(self, call):
        with self._changed:
            self._under_way += 1
        try:
            if fault := self.rule(call):
                self.injected.append(fault)
            yield fault
        finally:
            with self._changed:
                self._under_way -= 1
                self._changed.notify_all()


class _Relay(_Handler):
    proxy: Proxy

    def handle(self):
        with closing(connect(self.proxy.sandbox)) as self.upstream:
            super().handle()

    def relay(self):
        content = self.content()
        with self.proxy.judging(Call(self.command, self.path)) as fault:
            if isinstance(fault, int):
                status = {"kind": "Status", "code": fault, "reason": "Injected", "message": "fault"}
                self.answer(fault, json.dumps(status).encode())
            elif fault == "page":
                self.answer(404, b"<html>Not Found</html>")
            elif fault == "expired":
                event = {"type": "ERROR", "object": {"kind": "Status", "code": 410}}
                self.answer(200, json.dumps(event).encode() + b"\n")
            elif fault == "hang":
                self.rfile.read()
            elif fault == "reset":
                self._reset()
            else:
                self._pass_on(content, fault)

    do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = relay

    def _pass_on(self, content, fault):
        headers = {name: text for name, text in self.headers.items() if name != "Accept-Encoding"}
        self.upstream.request(self.command, self.path, content, headers)
        response = self.upstream.getresponse()
        body = response.read()
        if fault == "lost":
            self._reset()
        elif fault == "cut" or (fault == "short" and response.status < 300):
            self.answer(response.status, body[: len(body) // 2], fault == "cut" and len(body))
            self.close_connection = fault == "cut"
        else:
            self.answer(response.status, body)

    def _reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True


def admission(sandbox, judge):
    """Serves a webhook and yields its URL. `judge(request)` gives the `response` of a review."""

    class Handler(_Handler):
        def do_POST(self):
            review = json.loads(self.content())
            request = review.pop("request")
            review["response"] = {"uid": request["uid"], **judge(request)}
            self.answer(200, json.dumps(review).encode())

    return _serving(sandbox, Handler)
