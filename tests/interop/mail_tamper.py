"""Stands before a mail server, and refuses or holds the commands that a test picks."""

import re
import socket
import socketserver
import threading
from contextlib import ExitStack, suppress


class Tamper(socketserver.ThreadingTCPServer):
    """Listens on loopback, where hnode uses no TLS, and passes all else on to `server`."""

    daemon_threads = True

    def __init__(self, server: tuple[str, int], cleanup: ExitStack) -> None:
        super().__init__(("127.0.0.1", 0), Conversation)
        self.upstream = server
        #: For a pattern, the reply to a command that matches, with `{tag}` for its first word. An
        #: empty reply is silence, and the pattern `^$` is for the greeting.
        self.replies: dict[str, str] = {}
        #: Every command that came, and an empty one for each connection.
        self.commands: list[str] = []
        self.setting = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        cleanup.callback(self.server_close)
        cleanup.callback(self.shutdown)

    def reply(self, command: str) -> str | None:
        self.commands.append(command)
        found = (reply for pattern, reply in self.replies.items() if re.search(pattern, command))
        return next(found, None)

    def count(self, pattern: str) -> int:
        return sum(bool(re.search(pattern, command)) for command in self.commands)


class Conversation(socketserver.StreamRequestHandler):
    server: Tamper

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection(self.server.upstream) as upstream:
            if not self.answered(b""):
                threading.Thread(target=self.pass_back, args=[upstream], daemon=True).start()
            for line in self.rfile:
                if not (line.strip() and self.answered(line)):
                    upstream.sendall(line)
            upstream.shutdown(socket.SHUT_RDWR)

    def answered(self, line: bytes) -> bool:
        command = line.decode().strip()
        reply = self.server.reply(command)
        if reply:
            self.wfile.write(reply.format(tag=command.partition(" ")[0]).encode() + b"\r\n")
        return reply is not None

    def pass_back(self, upstream: socket.socket) -> None:
        with suppress(OSError):
            while data := upstream.recv(65536):
                self.connection.sendall(data)
