import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture
def endpoint(monkeypatch):
    """A chat endpoint on loopback. `script` maps a request's records to claims, to raw text, or to a status."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            server.requests.append(body)
            is_facts = "Extract the lasting facts" in body["messages"][0]["content"]
            answer = server.script(json.loads(body["messages"][1]["content"])) if is_facts or server.every_stage else []
            content = answer if isinstance(answer, str) else json.dumps({"claims": answer})
            self.send_response(answer if isinstance(answer, int) else 200)
            self.send_header("retry-after", "0.1")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": content}}]}).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.script, server.every_stage = [], lambda records: [], False
        server.handle_error = lambda *arguments: None  # a client that a test has killed
        thread = threading.Thread(target=server.serve_forever, args=[0.05])
        thread.start()
        monkeypatch.setenv("REMANENT_LLM_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("REMANENT_LLM_MODEL", "scripted")
        yield server
        server.shutdown()
        thread.join()
