"""Wraps programs that are already built as archives, wheels, npm packages and installers.

    python3 tests/release/package.py OUT [--url URL] [TARGET=PROGRAM…]

It also packs the VS Code extension, which needs `vsce`, and with no program that is all it does.
The rest needs cargo, npm and the Python package `wheel`. URL is where OUT's files will be served.
"""

import argparse
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = ROOT / "node/packages"
WORKSPACE = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]
VERSION, LICENSE = WORKSPACE["version"], WORKSPACE["license"]
SUMMARY = tomllib.loads((ROOT / "node/Cargo.toml").read_text())["package"]["description"]

#: For each target: Node.js's names for its system and processor, and its wheel's platform tags.
TARGETS = {
    "x86_64-unknown-linux-gnu": ("linux", "x64", "manylinux2014_x86_64.manylinux_2_17_x86_64"),
    "aarch64-unknown-linux-gnu": ("linux", "arm64", "manylinux2014_aarch64.manylinux_2_17_aarch64"),
    "x86_64-apple-darwin": ("darwin", "x64", "macosx_11_0_x86_64"),
    "aarch64-apple-darwin": ("darwin", "arm64", "macosx_11_0_arm64"),
    "x86_64-pc-windows-gnu": ("win32", "x64", "win_amd64"),
    "x86_64-pc-windows-msvc": ("win32", "x64", "win_amd64"),
}


def run(*argv: str | Path, cwd: Path = ROOT) -> str:
    return subprocess.check_output(argv, cwd=cwd, encoding="utf-8")


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def notices(target: str) -> str:
    """The licences of the crates in the program, which ask to go wherever it goes."""
    tree = ["tree", "--locked", "-p", "hnode", "-e", "normal,no-proc-macro", "--prefix", "none"]
    used = set(re.findall(r"(?m)^(\S+) v(\S+)", run("cargo", *tree, "--target", target)))
    metadata = ["metadata", "--locked", "--format-version=1", "--filter-platform", target]
    crates, texts = [], dict[str, dict[str, None]]()
    for crate in json.loads(run("cargo", *metadata))["packages"]:
        if crate["source"] and (crate["name"], crate["version"]) in used:
            name = f"{crate['name']} {crate['version']}"
            crates.append(f"{name}: {crate['license']}, {crate['repository'] or 'on crates.io'}")
            for file in sorted(Path(crate["manifest_path"]).parent.rglob("*")):
                if file.is_file() and re.match(r"(?i)(licen[cs]e|copying|notice)", file.name):
                    texts.setdefault(file.read_text("utf-8", "replace"), {})[name] = None
    heading = "hnode is built with these crates. Each line has a licence and the crate's source."
    licences = (f"==== {', '.join(names)}\n\n{text}" for text, names in texts.items())
    return "\n\n".join([heading, "\n".join(crates), *licences])


@dataclass
class Build:
    """The program for one system."""

    target: str
    program: Path

    def __post_init__(self) -> None:
        self.os, self.cpu, self.tags = TARGETS[self.target]
        self.npm_name = f"hnode-{self.os}-{self.cpu}"
        self.notices = notices(self.target)

    def lay_out(self, programs: Path, licences: Path) -> None:
        programs.mkdir(parents=True)
        name = "hnode.exe" if self.os == "win32" else "hnode"
        shutil.copyfile(self.program, programs / name).chmod(0o755)
        write(licences / "THIRD-PARTY.txt", self.notices)
        add_licences(licences)

    def archive(self, stage: Path, out: Path) -> Path:
        name = f"hnode-{VERSION}-{self.target}"
        self.lay_out(stage / name, stage / name)
        kind = "zip" if self.os == "win32" else "gztar"
        made = shutil.make_archive(str(out / name), kind, stage, name, owner="root", group="root")
        return Path(made)

    def wheel(self, stage: Path, out: Path) -> None:
        about = stage / f"hnode-{VERSION}.dist-info"
        self.lay_out(stage / f"hnode-{VERSION}.data/scripts", about / "licenses")
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(PACKAGES / "python/hnode", stage / "hnode", ignore=caches)
        files = "".join(f"License-File: {it.name}\n" for it in sorted(about.glob("licenses/*")))
        write(
            about / "METADATA",
            f"Metadata-Version: 2.4\nName: hnode\nVersion: {VERSION}\nSummary: {SUMMARY}\n"
            f"License-Expression: {LICENSE}\n{files}Description-Content-Type: text/markdown\n\n"
            + (ROOT / "README.md").read_text("utf-8"),
        )
        tags = "".join(f"Tag: py3-none-{tag}\n" for tag in self.tags.split("."))
        write(about / "WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\n{tags}")
        run(sys.executable, "-m", "wheel", "pack", stage, "--dest-dir", out)

    def npm(self, stage: Path, out: Path) -> None:
        self.lay_out(stage / "bin", stage)
        libc = {"libc": ["glibc"]} if self.os == "linux" else {}
        npm_pack(stage, out, name=self.npm_name, os=[self.os], cpu=[self.cpu], **libc)


def add_licences(folder: Path) -> None:
    for licence in ROOT.glob("LICENSE-*"):
        shutil.copy(licence, folder)


def npm_pack(stage: Path, out: Path, **fields: object) -> None:
    manifest = {**fields, "version": VERSION, "description": SUMMARY, "license": LICENSE}
    write(stage / "package.json", json.dumps(manifest, indent=2) + "\n")
    run("npm", "pack", "--silent", "--offline", "--pack-destination", out, stage)


def npm_launcher(builds: list[Build], stage: Path, out: Path) -> None:
    stage.mkdir()
    add_licences(stage)
    for file in *PACKAGES.glob("npm/*.js"), PACKAGES / "npm/index.d.ts", ROOT / "README.md":
        shutil.copy(file, stage)
    manifest = json.loads((PACKAGES / "npm/package.json").read_text())
    manifest["optionalDependencies"] |= {build.npm_name: VERSION for build in builds}
    npm_pack(stage, out, **manifest)


def vsix(stage: Path, out: Path) -> None:
    """The two folders keep their places, so that the extension finds the npm package's client."""
    for file in *PACKAGES.glob("vscode/*.js"), PACKAGES / "npm/rpc.js":
        write(stage / file.relative_to(PACKAGES), file.read_text("utf-8"))
    shutil.copy(PACKAGES / "vscode/README.md", stage)
    add_licences(stage)
    manifest = json.loads((PACKAGES / "vscode/package.json").read_text("utf-8"))
    manifest |= {"version": VERSION, "description": SUMMARY, "license": LICENSE}
    manifest |= {
        "main": f"vscode/{manifest['main']}",
        "files": ["vscode", "npm", "LICENSE-*", "*.md"],
    }
    write(stage / "package.json", json.dumps(manifest, indent=2) + "\n")
    # vsce looks for one licence, in a file of one name.
    flags = ["--no-dependencies", "--allow-missing-repository", "--skip-license"]
    run("vsce", "package", *flags, "--out", out, cwd=stage)


def installers(archives: dict[str, Path], url: str, out: Path) -> None:
    """Fills in each `@…@` of the templates. A system that was not built gets empty text."""
    values = {"URL": url.rstrip("/"), "VERSION": VERSION, "SUMMARY": SUMMARY}
    for system, archive in archives.items():
        values |= {f"FILE {system}": archive.name, f"SHA256 {system}": sha256(archive)}
    # Homebrew can only download.
    for name in ["install.sh", "install.ps1", *(["hnode.rb"] if url else [])]:
        template = (PACKAGES / "installers" / name).read_text("utf-8")
        write(out / name, re.sub(r"@([A-Z][\w -]+)@", lambda it: values.get(it[1], ""), template))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("out", type=lambda path: Path(path).resolve())
    parser.add_argument("--url", default="")
    parser.add_argument("programs", nargs="*", type=lambda pair: pair.partition("=")[::2])
    args = parser.parse_intermixed_args()
    for target, program in args.programs:
        if target not in TARGETS or not Path(program).is_file():
            parser.error(f"{target}={program}: give a file, after one of {', '.join(TARGETS)}")
    if not re.fullmatch(r"(https?://[\w.~:/%+-]+)?", args.url):
        parser.error("--url takes a plain http or https address, with no query")
    args.out.mkdir(parents=True, exist_ok=True)
    builds = [Build(target, Path(program)) for target, program in args.programs]
    archives = {}
    with tempfile.TemporaryDirectory() as scratch:
        vsix(Path(scratch, "vsix"), args.out)
        if not builds:
            return
        for build in builds:
            stage = Path(scratch, build.target)
            archives[f"{build.os}-{build.cpu}"] = build.archive(stage / "archive", args.out)
            build.wheel(stage / "wheel", args.out)
            build.npm(stage / "npm", args.out)
        npm_launcher(builds, Path(scratch, "launcher"), args.out)
    installers(archives, args.url, args.out)
    files = sorted(file for file in args.out.iterdir() if file.name != "SHA256SUMS")
    write(args.out / "SHA256SUMS", "".join(f"{sha256(file)}  {file.name}\n" for file in files))


if __name__ == "__main__":
    main()
