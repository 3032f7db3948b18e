"""Small charts and kustomizations, the real tools' output, and chart servers on loopback."""

import base64
import hashlib
import json
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from reconciler.formats.yaml_reader import read_documents
from reconciler.render import cache, programs
from reconciler.render.helm import remote
from reconciler.render.helm.charts import pack


def config_map(name, data="a: b", kind="ConfigMap", field="data", annotations=""):
    lines = "".join(f"  {line}\n" for line in data.splitlines())
    metadata = f"metadata:\n  name: {name}\n"
    metadata += f"  annotations: {{{annotations}}}\n" if annotations else ""
    return f"apiVersion: v1\nkind: {kind}\n{metadata}{field}:\n{lines}"


def secret(name, data):
    return config_map(name, data, "Secret", "stringData")


def chart(name="shop", folder="", version="1.0.0", more="", **templates):
    files = {"Chart.yaml": f"apiVersion: v2\nname: {name}\nversion: {version}\n{more}"}
    files |= {f"templates/{file}.yaml": text for file, text in templates.items()}
    return {folder + path: text for path, text in files.items()}


def packed(files):
    return pack({path: text.encode() for path, text in files.items()})


def printed_by(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, check=True, timeout=120)
    return [document.value for document in read_documents(done.stdout, "output")]


def forget_memory(monkeypatch):
    """As after a restart."""
    monkeypatch.setattr(cache, "_RENDERS", cache.Memory())
    monkeypatch.setattr(remote, "_PULLED", cache.Memory())


def watch_programs(monkeypatch):
    """Starts from an empty memory, and gives the arguments of each program that is run."""
    seen, real = [], programs.run

    def run(name, args, **options):
        seen.append([name, *args])
        return real(name, args, **options)

    forget_memory(monkeypatch)
    monkeypatch.setattr(programs, "run", run)
    return seen


def chart_pages(name, versions):
    """A chart repository at /repo and an OCI registry's `team/NAME`, from version to archive."""
    pages = {f"/v2/team/{name}/tags/list": json.dumps({"tags": list(versions)}).encode()}
    entries = []
    for version, archive in versions.items():
        metadata = {"apiVersion": "v2", "name": name, "version": version}
        entries.append({**metadata, "urls": [f"{name}-{version}.tgz"]})
        pages[f"/repo/{name}-{version}.tgz"] = archive
        blobs = {"config.v1+json": json.dumps(metadata).encode()}
        blobs["chart.content.v1.tar+gzip"] = archive
        config, layer = (
            {"mediaType": f"application/vnd.cncf.helm.{kind}", "digest": _sum(b), "size": len(b)}
            for kind, b in blobs.items()
        )
        manifest = json.dumps({"schemaVersion": 2, "config": config, "layers": [layer]}).encode()
        pages |= {f"/v2/team/{name}/blobs/{_sum(blob)}": blob for blob in blobs.values()}
        pages |= {f"/v2/team/{name}/manifests/{ref}": manifest for ref in (version, _sum(manifest))}
    index = {"apiVersion": "v1", "entries": {name: entries}}
    return {**pages, "/repo/index.yaml": json.dumps(index).encode()}


def _sum(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


@contextmanager
def serving(pages, login=None, tls=None):
    """Gives `host:port`, and the path and Authorization header of each request."""
    requests = []
    expected = login and f"Basic {base64.b64encode(login.encode()).decode()}"

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path, given = self.path.partition("?")[0], self.headers["Authorization"]
            requests.append((path, given))
            status = 401 if login and given != expected else 200 if path in pages else 404
            body = pages[path] if status == 200 else b""
            self.send_response(status)
            self.send_header("WWW-Authenticate", 'Basic realm="charts"')
            self.send_header("Content-Type", "application/vnd.oci.image.manifest.v1+json")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Docker-Content-Digest", _sum(body))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
