"""A server for tests: `server.py PORT [HOST]`. It says 503 while a file `unwell` is there."""

import http.server
import socket
import socketserver
import sys
from pathlib import Path


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(503 if Path("unwell").exists() else 200)
        self.end_headers()


class Server(socketserver.TCPServer):
    allow_reuse_address = True


port, host = int(sys.argv[1]), (*sys.argv[2:], "127.0.0.1")[0]
Server.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
Server((host, port), Handler).serve_forever()
