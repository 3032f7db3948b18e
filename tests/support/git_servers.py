"""Real Git servers on loopback: `git http-backend` behind TLS, and `git upload-pack` behind SSH."""

import asyncio
import base64
import ipaddress
import os
import shlex
import ssl
import subprocess
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import asyncssh
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

TOKEN = "s3cr3t-'$token"


def write_certificate(folder):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.now(UTC), timedelta(days=1)
    address = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([address]), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (folder / "ca.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return folder / "ca.pem"


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def answer(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        site = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        login = base64.b64decode(self.headers.get("Authorization", "")[6:]).decode()
        site.logins.append(login)
        if site.mode == "hang":
            self.rfile.read()
            site.hung_up.set()
        elif site.mode == "down" or (site.mode == "no packs" and b"want " in body):
            self.answer(503)
        elif site.mode.startswith("https:"):
            self.answer(302, [("Location", site.mode + self.path)])
        elif login != f"git:{TOKEN}":
            self.answer(401, [("WWW-Authenticate", 'Basic realm="git"')])
        else:
            self.backend(body)

    do_POST = do_GET

    def backend(self, body):
        path, _, query = self.path.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            # The first protocol serves only commits that a ref points at.
            "GIT_PROTOCOL": "" if self.server.mode == "old" else self.headers["Git-Protocol"] or "",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=body, env=env, capture_output=True, timeout=60
        )
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.answer(int(headers.pop("Status", "200")[:3]), headers.items(), content)


@contextmanager
def https_server(root, ca):
    """Serves the repos in `root`. Set `mode` to make it misbehave, or to a URL to redirect."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(ca, ca.with_name("key.pem"))
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as site:
        site.socket = context.wrap_socket(site.socket, server_side=True)
        site.root, site.mode, site.logins, site.hung_up = root, "", [], threading.Event()
        site.url = f"https://127.0.0.1:{site.server_port}"
        threading.Thread(target=site.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()


async def _upload_pack(process):
    _, path = shlex.split(process.command)
    pipe = subprocess.PIPE
    git = await asyncio.create_subprocess_exec("git", "upload-pack", path, stdin=pipe, stdout=pipe)

    async def feed():
        while data := await process.stdin.read(65536):
            git.stdin.write(data)
        git.stdin.close()

    feeding = asyncio.create_task(feed())
    while data := await git.stdout.read(65536):
        process.stdout.write(data)
    process.exit(await git.wait())
    feeding.cancel()


@contextmanager
def ssh_server(folder):
    host_key, user_key = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
    allowed = asyncssh.import_authorized_keys(user_key.export_public_key().decode())

    async def listen():
        return await asyncssh.listen(
            "127.0.0.1",
            0,
            server_host_keys=[host_key],
            authorized_client_keys=allowed,
            process_factory=_upload_pack,
            encoding=None,
        )

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(listen())
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    key, known_hosts = folder / "my 100% key", folder / "known hosts"
    user_key.write_private_key(key)
    key.chmod(0o600)
    port = server.get_port()
    known_hosts.write_text(f"[127.0.0.1]:{port} {host_key.export_public_key().decode()}")
    try:
        yield SimpleNamespace(url=f"ssh://git@127.0.0.1:{port}", key=key, known_hosts=known_hosts)
    finally:
        loop.call_soon_threadsafe(server.close)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
