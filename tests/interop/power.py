"""Machines whose power can be cut, and whose disks then hold only what was synced.

`power_shim.c` hands each `fsync` and `fdatasync` of a machine's processes to its `Disk`. Any other
way to sync, such as `O_SYNC` or a raw system call, goes unseen, and so shows as a loss.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import socket
import stat
import struct
import subprocess
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

from harness import PATIENCE, Arg, Node
from scripted_model import Json

#: A folder's files and folders, by name.
Tree = dict[str, "Tree | bytes"]
#: Seconds from the sync that never ends to the cut, in which an early acknowledgement gets out.
LAST_WORDS = 0.05


class Failed(Exception):
    """A command did not report success."""


def build_shim(folder: Path) -> Path:
    source, shim = Path(__file__).with_name("power_shim.c"), folder / "power_shim.so"
    flags = ["-D_GNU_SOURCE", "-Wall", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "-o", shim, source], check=True)
    return shim


class Disk:
    """What has been synced under `root`: the bytes of files and the names in folders, by inode."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._bytes: dict[int, bytes] = {}
        self._names: dict[int, dict[str, int]] = {}
        #: A descriptor for each inode, so that no new file gets its number.
        self._held: dict[int, int] = {}

    def load(self, tree: Tree) -> None:
        """Puts `tree` in the place of all that is there, as synced."""
        self.forget()
        if self.root.exists():
            shutil.rmtree(self.root)
        self._write(self.root, tree)

    def forget(self) -> None:
        for descriptor in self._held.values():
            os.close(descriptor)
        self._bytes, self._names, self._held = {}, {}, {}

    def sync(self, path: Path) -> None:
        """A file's sync says nothing of its name, and a folder's nothing of its files' bytes."""
        if not path.is_dir():
            self._bytes[self._hold(path)] = path.read_bytes()
            return
        names = {}
        for entry in path.iterdir():
            with suppress(FileNotFoundError):
                names[entry.name] = self._hold(entry)
        self._names[self._hold(path)] = names

    def synced(self) -> Tree:
        """What is left if the disk has written nothing that it was not made to."""

        def read(folder: int) -> Tree:
            return {
                name: read(inode) if self._is_folder(inode) else self._bytes.get(inode, b"")
                for name, inode in self._names.get(folder, {}).items()
            }

        return read(self._hold(self.root))

    def hollow(self) -> Tree:
        """What is left if it has also written every name and length, with zeros for the rest."""

        def read(path: Path) -> Tree | bytes:
            if path.is_dir():
                return {entry.name: read(entry) for entry in path.iterdir()}
            about = path.stat()
            return self._bytes.get(about.st_ino, b"")[: about.st_size].ljust(about.st_size, b"\0")

        return {entry.name: read(entry) for entry in self.root.iterdir()}

    def _write(self, path: Path, content: Tree | bytes) -> None:
        if isinstance(content, bytes):
            path.touch(0o600)
            path.write_bytes(content)
        else:
            path.mkdir(0o700)
            for name, inner in content.items():
                self._write(path / name, inner)
        self.sync(path)

    def _hold(self, path: Path) -> int:
        descriptor = os.open(path, os.O_PATH)
        inode = os.fstat(descriptor).st_ino
        if self._held.setdefault(inode, descriptor) != descriptor:
            os.close(descriptor)
        return inode

    def _is_folder(self, inode: int) -> bool:
        return stat.S_ISDIR(os.fstat(self._held[inode]).st_mode)


class Machine:
    """Runs hnode as `owner`, on a disk of its own."""

    def __init__(self, owner: Node, shim: Path) -> None:
        self.owner, self.disk = owner, Disk(owner.root / "disk")
        #: The syncs that were asked for since the count began.
        self.syncs = 0
        #: The power fails in place of the sync with this number.
        self.fails_at: int | None = None
        #: The disk skips each sync of a path that this finds. A folder's path ends with a slash.
        self.skips: str | None = None
        self._is_on = False
        self._processes: list[subprocess.Popen[str]] = []
        self._server: tuple[subprocess.Popen[str], Json] | None = None
        self._switch = threading.RLock()
        name = uuid.uuid4().hex
        # The folder above the node's is not there either, as on a new account.
        self.home = self.disk.root / "data" / "hnode"
        self._env = owner.env | {"LD_PRELOAD": str(shim), "POWER_DISK": name}
        self._env["HNODE_HOME"] = str(self.home)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(f"\0{name}".ljust(108, "\0"))
        self._listener.listen()
        self._syncer = threading.Thread(target=self._serve_syncs, daemon=True)
        self._syncer.start()

    def boot(self, tree: Tree) -> None:
        with self._switch:
            self.cut()
            self.disk.load(tree)
            self._is_on, self.fails_at, self.skips = True, None, None

    def cut(self) -> None:
        with self._switch:
            self._is_on = False
            for process in self._processes:
                process.kill()
            for process in self._processes:
                process.wait()
            self._processes, self._server = [], None

    def close(self) -> None:
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._syncer.join()
        self._listener.close()
        self.disk.forget()

    def hnode(self, *args: Arg, stdin: str = "") -> Json:
        """What a command printed. That counts even if the power failed before it could exit."""
        return self._report(args, self._start(args).communicate(stdin, PATIENCE)[0])

    def serve(self, *args: Arg) -> Json:
        """Starts this machine's one server unless it runs, and returns its first line."""
        if not (server := self._server):
            process = self._start(args)
            assert process.stdout
            server = process, self._report(args, process.stdout.readline())
            with self._switch:
                self._server = server if self._is_on else None
        return server[1]

    def stop(self) -> None:
        """Lets the server end in good order."""
        server, self._server = self._server, None
        if server:
            server[0].terminate()
            server[0].communicate(timeout=PATIENCE)

    def _start(self, args: tuple[Arg, ...]) -> subprocess.Popen[str]:
        with self._switch, (self.owner.root / "stderr.log").open("a") as log:
            if not self._is_on:
                raise Failed("the power is off")
            process = subprocess.Popen(
                [self.owner.binary, "--json", *args],
                cwd=self.owner.project,
                env=self._env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                encoding="utf-8",
            )
            self._processes.append(process)
            return process

    @staticmethod
    def _report(args: tuple[Arg, ...], printed: str) -> Json:
        report: Json = json.loads(printed) if printed.endswith("\n") else {"error": "no report"}
        if "error" in report:
            raise Failed(f"{args}: {report['error']}")
        return report

    def _serve_syncs(self) -> None:
        while True:
            try:
                line, _ = self._listener.accept()
            except OSError:
                return
            # The process may have been killed since it asked.
            with line, self._switch, suppress(ConnectionError, FileNotFoundError, struct.error):
                peer = line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
                (process,), (file,) = struct.unpack("i8x", peer), struct.unpack("i", line.recv(4))
                self._sync(Path(f"/proc/{process}/fd/{file}"))
                line.send(b".")

    def _sync(self, file: Path) -> None:
        path = f"{file.readlink()}{'/' * file.is_dir()}"
        if not self._is_on or not path.startswith(f"{self.disk.root}/"):
            return
        self.syncs += 1
        if self.syncs == self.fails_at:
            time.sleep(LAST_WORDS)
            self.cut()
        elif not (self.skips and re.search(self.skips, path.removeprefix(str(self.disk.root)))):
            self.disk.sync(file)
