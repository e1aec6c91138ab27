"""A loopback file server that can misbehave as real hosts do."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serve(files, cut_after=None, ranges=True, cuts=10**6):
    """Serves `files` by path. The first `cuts` replies stop after `cut_after` bytes."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, asked := self.headers.get("Range")))
            if self.path not in files:
                return self.send_error(404)
            data = files[self.path]
            start = int(asked[len("bytes=") : -1]) if asked and ranges else 0
            if start and start >= len(data):
                return self.send_error(416)
            self.send_response(206 if start else 200)
            if start:
                self.send_header("Content-Range", f"bytes {start}-{len(data) - 1}/{len(data)}")
            self.send_header("Content-Length", str(len(data) - start))
            self.end_headers()
            self.wfile.write(data[start:][: cut_after if len(requests) <= cuts else None])

        def log_message(self, *_):
            pass

    with listening(Handler) as server:
        server.requests = requests
        yield server


@contextmanager
def listening(handler, host="127.0.0.1"):
    with ThreadingHTTPServer((host, 0), handler) as server:
        server.url = f"http://{host}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
