"""Serves /srv on port 8080, to those who give the password."""

import base64
import os
from http.server import HTTPServer, SimpleHTTPRequestHandler

WANTED = "Basic " + base64.b64encode(b"ana:hunter2 $(id)/'").decode()


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] == WANTED:
            super().do_GET()
            return
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="git"')
        self.end_headers()


os.chdir("/srv")
HTTPServer(("127.0.0.1", 8080), Handler).serve_forever()
