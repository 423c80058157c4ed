"""`inbox` at a local relay against `co handoff inbox` at a local server. Both are empty."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from measure import HNODE, PEER_BIN, Machine, isolate, ratios, report, scratch

ROUNDS = 15


class Backend(BaseHTTPRequestHandler):
    """Stands for ConnectOnion's hosted service."""

    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"emails": [], "messages": []}')

    def log_message(self, format: str, *args: object) -> None:
        """Stays quiet."""


def main() -> None:
    isolate()
    backend = HTTPServer(("127.0.0.1", 0), Backend)
    threading.Thread(target=backend.serve_forever, daemon=True).start()
    with scratch() as folder, Machine(folder / "relay").relay() as relay:
        user = Machine(folder / "user")
        user.hnode("relay", "use", relay.ready["join"])
        user.env["CONNECTONION_BACKEND_URL"] = f"http://127.0.0.1:{backend.server_port}"
        user.env["OPENONION_API_KEY"] = "dummy"
        ours, theirs = [], []
        for _ in range(1 + ROUNDS):
            ours.append(user.run(HNODE, "inbox").seconds)
            run = user.run(PEER_BIN / "co", "handoff", "inbox")
            assert "No handoffs yet" in run.printed
            theirs.append(run.seconds)
        assert not user.hnode("inbox").get("warnings")
    # The first round fills Python's cache of compiled modules.
    del ours[0], theirs[0]
    report("inbox, ms", [1000 * seconds for seconds in ours])
    report("co handoff inbox, ms", [1000 * seconds for seconds in theirs])
    report("inbox against co handoff inbox", ratios(ours, theirs), at_most=0.02)


if __name__ == "__main__":
    main()
