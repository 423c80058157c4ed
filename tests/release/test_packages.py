"""What is in target/dist, installed as people install it, with no registry in reach."""

import functools
import http.server
import json
import os
import re
import shutil
import signal
import tarfile
import threading
import time
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DIST = ROOT / "target/dist"
DELIVERED = "The handoff was delivered and read."
NPM = ["hnode-[0-9]*.tgz", "hnode-linux-x64-*.tgz"]
NPM_FILES = " ".join(f"/dist/{pattern}" for pattern in NPM)


def only(pattern):
    [file] = DIST.glob(pattern)
    return file


@pytest.fixture
def person(nodes):
    person = nodes("person")
    person.env["PATH"] = f"{os.environ['HNODE_RELEASE_TOOLS']}:{person.env['PATH']}"
    return person


@pytest.fixture
def bare(person):
    """Runs a script in a fresh copy of the bare Debian, which has target/dist at /dist."""
    upper, work, root = (person.root / name for name in ("upper", "work", "root"))
    for folder in upper / "dist", work, root:
        folder.mkdir(parents=True)
    layers = f"lowerdir={ROOT}/target/bare-debian,upperdir={upper},workdir={work}"
    person.run("mount", "-t", "overlay", "overlay", "-o", layers, root)
    for source, place in (DIST, "dist"), ("/proc", "proc"), ("/dev", "dev"):
        person.run("mount", "--bind", source, root / place)
    env = ["env", "-i", "HOME=/root", "PATH=/root/.local/bin:/usr/local/bin:/usr/bin"]
    yield lambda script, **how: person.run("chroot", root, *env, "sh", "-ec", script, **how)
    person.run("umount", "--recursive", root)


@pytest.mark.parametrize(
    "script",
    [
        "sh /dist/install.sh; hnode demo",
        "pipx install /dist/*x86_64.whl; hnode demo",
        "python3 -m venv v; v/bin/pip install --no-index -f /dist hnode; v/bin/hnode demo",
        f"npm install --global --offline {NPM_FILES}; hnode demo",
        f"mkdir p; cd p; npm install --offline {NPM_FILES}; npx --offline hnode demo",
    ],
)
def test_a_debian_with_no_compiler_installs_it_and_delivers_a_handoff(bare, script):
    assert bare("for it in cc gcc clang cargo rustc; do command -v $it || :; done").stdout == ""
    started = time.monotonic()
    assert DELIVERED in bare(script).stdout
    print(f"{time.monotonic() - started:.1f} s: {script}")


def test_uvx_runs_the_wheel(person):
    assert DELIVERED in person.run("uvx", "--no-index", "-f", DIST, "hnode", "demo").stdout


@pytest.mark.parametrize("tool", ["A shell", "uv", "pipx"])
def test_the_manuals_command_installs_and_then_replaces_what_is_there(person, tool):
    [line] = re.findall(rf"\| {tool} \| `(.+?)`", (ROOT / "docs/install.md").read_text())
    program = person.home / ".local/bin/hnode"
    for _ in range(2):
        person.run("env", "-C", DIST, "sh", "-c", line)
        assert person.run(program, "--version").stdout.startswith("hnode ")
        # uv's copy is a second name of a file in its cache.
        installed = program.resolve()
        installed.unlink()
        installed.write_text("an older build")


def test_the_launcher_names_the_package_that_is_missing(bare):
    said = bare("npm install -g --offline /dist/hnode-[0-9]*.tgz; hnode id", status=1).stderr
    assert "hnode-linux-x64, is missing" in said


def test_the_launcher_passes_on_arguments_statuses_and_signals(person):
    person.run("npm", "install", "--offline", *map(only, NPM))
    person.binary = person.project / "node_modules/.bin/hnode"
    assert 'it\'s "$x" *' in person.run(person.binary, 'it\'s "$x" *', status=2).stderr
    for sent in signal.SIGTERM, signal.SIGINT:
        relay = person.start("relay", "serve", "--data", "relay", "--listen", "127.0.0.1:0")
        relay.process.send_signal(sent)
        assert relay.process.wait() == 0
        assert '"stopped"' in relay.log.read_text()


def test_each_npm_package_is_for_one_system_and_runs_nothing_when_installed():
    manifests = {}
    for file in DIST.glob("*.tgz"):
        with tarfile.open(file) as package:
            manifest = json.load(package.extractfile("package/package.json"))
        assert "scripts" not in manifest
        manifests[manifest["name"]] = manifest
    assert manifests.pop("hnode")["optionalDependencies"] == {
        "-".join(["hnode", *it["os"], *it["cpu"]]): it["version"] for it in manifests.values()
    }
    assert sorted(manifests) == ["hnode-linux-arm64", "hnode-linux-x64", "hnode-win32-x64"]


def test_the_extension_has_the_programs_version_and_only_our_own_files(person):
    with zipfile.ZipFile(only("*.vsix")) as vsix:
        version = json.loads(vsix.read("extension/package.json"))["version"]
        packed = {name.removeprefix("extension/") for name in vsix.namelist()}
    assert person.run(person.binary, "--version").stdout.split()[1] == version
    sources = {f"vscode/{file.name}" for file in ROOT.glob("node/packages/vscode/*.js")}
    about = {"package.json", "readme.md", "extension.vsixmanifest", "[Content_Types].xml"}
    assert packed == {*sources, "npm/rpc.js", "LICENSE-APACHE", "LICENSE-MIT", *about}


def test_every_file_has_its_checksum_and_every_wheel_is_what_it_says(person):
    checked = person.run("env", "-C", DIST, "sha256sum", "-c", "SHA256SUMS").stdout
    assert len(checked.splitlines()) == len(list(DIST.iterdir())) - 1
    person.run("twine", "check", "--strict", *DIST.glob("*.whl"))
    for cpu in "x86_64", "aarch64":
        found = person.run("auditwheel", "show", only(f"*{cpu}.whl")).stdout
        assert re.search(rf'following\s+platform\s+tag:\s+"manylinux_2_17_{cpu}"', found)


def test_the_windows_program_needs_only_what_windows_has(person):
    with zipfile.ZipFile(only("*.zip")) as archive:
        archive.extractall(person.project)
    [program] = person.project.glob("*/hnode.exe")
    imports = re.findall(r"DLL Name: (\S+)", person.run("objdump", "-p", program).stdout)
    assert "kernel32.dll" in map(str.lower, imports)
    assert [name for name in imports if name.startswith("lib")] == []
    assert "rusqlite" in program.with_name("THIRD-PARTY.txt").read_text()


def test_the_arm_program_delivers_a_handoff(person):
    person.run("tar", "-xf", only("*aarch64*.tar.gz"), "--strip-components=1")
    emulator = person.project / "emulator"
    emulator.write_text('#!/bin/sh\nexec qemu-aarch64 -L /usr/aarch64-linux-gnu "$@"\n')
    emulator.chmod(0o755)
    # The demo starts its own program, so the kernel must know the emulator. Since Linux 6.7, a
    # user namespace has its own list. Bytes 18 and 19 of a program name its processor.
    rule = rf":arm:M:18:\xb7\x00::{emulator}:"
    script = 'mkdir b; mount -t binfmt_misc none b; printf %s "$0" >b/register; ./hnode demo'
    ran = person.run("unshare", "--map-root-user", "--mount", "sh", "-ec", script, rule)
    assert DELIVERED in ran.stdout


@pytest.fixture
def mirror(tmp_path):
    """A copy of the archives, and the URL at which it is served."""
    folder = tmp_path / "mirror"
    shutil.copytree(DIST, folder, ignore=shutil.ignore_patterns("*.whl", "*.tgz"))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (["sh", "-c", "curl -fsSL $HNODE_FROM/install.sh | sh"], "hnode"),
        (["pwsh", "-c", "irm $env:HNODE_FROM/install.ps1 | Out-String | iex"], "hnode.exe"),
    ],
)
def test_an_installer_downloads_upgrades_and_refuses_a_damaged_archive(person, mirror, line, name):
    served, url = mirror
    folder = person.home / "it's [my] $programs 程序"
    person.env |= {"HNODE_FROM": url, "HNODE_INSTALL_DIR": str(folder)}
    person.env["PATH"] += f":{folder}"
    assert "Next: hnode setup" in person.run(*line).stdout
    installed = (folder / name).read_bytes()
    (folder / name).write_text("an older release")
    person.run(*line)
    archives = [*served.glob("*.tar.gz"), *served.glob("*.zip")]
    for archive in archives:
        os.truncate(archive, 1 << 20)
    assert "damaged" in person.run(*line, status=1).stderr
    for archive in archives:
        archive.unlink()
    assert "HNODE_FROM" in person.run(*line, status=1).stderr
    assert [(it.name, it.read_bytes() == installed) for it in folder.iterdir()] == [(name, True)]
