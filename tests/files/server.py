"""Serves /srv/www on loopback: HTTP on 8080, HTTPS on 8443. Each status goes to /run/statuses."""

import base64
import hashlib
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PASSWORD = "Basic " + base64.b64encode(b"ana:s3cr@t").decode()


class Handler(BaseHTTPRequestHandler):
    def answer(self, status: int, body: bytes = b"", **headers: str) -> None:
        with open("/run/statuses", "a") as log:
            print(status, file=log)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body) + (self.path == "/cut/file")))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self) -> None:
        file = Path("/srv/www", Path(self.path).name)
        if self.path.startswith("http://"):
            return self.answer(200, b"as a proxy")
        if self.path == "/loop":
            return self.answer(302, Location="loop")
        if self.path.startswith("/moved/"):
            return self.answer(302, Location=f"/{file.name}")
        if self.path.startswith("/private/") and self.headers["Authorization"] != PASSWORD:
            return self.answer(401)
        if not file.is_file():
            return self.answer(404)
        tag = f'"{hashlib.sha256(file.read_bytes()).hexdigest()}"'
        if self.headers["If-None-Match"] == tag:
            return self.answer(304)
        return self.answer(200, file.read_bytes(), ETag=tag)

    do_HEAD = do_GET


plain, secure = (ThreadingHTTPServer(("127.0.0.1", port), Handler) for port in (8080, 8443))
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("/run/cert.pem", "/run/key.pem")
secure.socket = context.wrap_socket(secure.socket, server_side=True)
threading.Thread(target=secure.serve_forever).start()
Path("/run/statuses").touch()
plain.serve_forever()
