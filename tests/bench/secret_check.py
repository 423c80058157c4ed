"""What the secret check finds beside two other scanners, and what it refuses of ordinary files.

    secret_check.py samples [SEED]    the made-up secrets of secret_samples.py
    secret_check.py packages FOLDER   every file of each folder in FOLDER, sent as code
    secret_check.py sessions FOLDER   a draft from each transcript in FOLDER

The last two print each finding's line, since only a reader can tell a false alarm. The other
scanners would try what they find against its provider, so they get a network that leads nowhere.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from measure import HNODE, PEER_BIN, Machine, scratch
from secret_samples import Sample, samples

PEERS = ["kingfisher-bin==2.14.0", "detect-secrets==1.5.0"]
VENV = PEER_BIN.parent.parent / "scanners"


class Sender(Machine):
    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self.address = self.hnode("init")["address"]
        self.notes = home / "notes.md"
        self.notes.write_text("Notes")

    def output(self, *argv: object) -> str:
        """What a command prints, whatever its status."""
        words = [str(word) for word in argv]
        return subprocess.run(
            words, cwd=self.cwd, env=self.env, capture_output=True
        ).stdout.decode()

    def draft(self, *flags: object) -> Any:
        """The preview, or the secret check's refusal."""
        reply = json.loads(self.output(HNODE, "--json", "send", self.address, "Go on", *flags))
        assert "error" not in reply or reply["error"]["code"] == "secret_found", reply
        return reply

    def refuses(self, file: Path) -> bool:
        return "error" in self.draft("--from-file", self.notes, "--attach", file)

    def redacted(self, file: Path) -> str:
        draft = self.draft("--from-file", self.notes, "--attach", file, "--redact")
        return next(Path(draft["path"]).parent.glob("part-*")).read_text()

    def flagged_by_peers(self) -> dict[str, list[str]]:
        """The files of the current folder in which each scanner finds something."""
        if not (VENV / "bin/detect-secrets").exists():
            subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
            subprocess.run([VENV / "bin/pip", "install", "-q", *PEERS], check=True)

        def scan(program: str, flags: str) -> str:
            offline = ["unshare", "--map-root-user", "--net"]
            return self.output(*offline, VENV / "bin" / program, "scan", ".", *flags.split())

        widest = (
            "--no-validate --no-update-check --format jsonl"
            " --no-dedup --confidence low --include-hidden-findings --no-ignore-if-contains"
        )
        rows = [json.loads(row) for row in scan("kingfisher", widest).splitlines() if row]
        report = json.loads(scan("detect-secrets", "--no-verify --all-files"))
        return {
            "Kingfisher": [row["finding"]["path"] for row in rows if "finding" in row],
            "detect-secrets": list(report["results"]),
        }


def made_up(user: Sender, seed: int) -> None:
    user.cwd = user.home.parent / "samples"
    files: dict[Path, Sample] = {}
    for number, sample in enumerate(samples(seed)):
        file = user.cwd / str(number) / Path(sample.file).name
        file.parent.mkdir(parents=True)
        file.write_text(sample.text + "\n")
        files[file] = sample
    peers = user.flagged_by_peers().items()
    found = {peer: {files[user.cwd / path] for path in paths} for peer, paths in peers}
    # Elsewhere, so that no sample is taken for the project's own `.env` file.
    user.cwd = user.home
    found["hnode"] = {sample for file, sample in files.items() if user.refuses(file)}
    exact = 0
    for file, sample in files.items():
        if sample not in found["hnode"]:
            print(f"missed: {sample.name}")
        elif (left := user.redacted(file)) == sample.text.replace(
            sample.secret, "[redacted]"
        ) + "\n":
            exact += 1
        else:
            print(f"redacted otherwise: {sample.name}: {left!r}")
    for scanner, its in found.items():
        tokens = sum(sample.kind == "token" for sample in its)
        share = f"{len(its)} of {len(files)} ({len(its) / len(files):.1%})"
        print(f"{scanner}: {share}: {tokens} tokens, {len(its) - tokens} labelled values")
    print(f"--redact replaced exactly the value in {exact} of {len(found['hnode'])}")


def packages(user: Sender, folder: Path) -> None:
    total = refused = 0
    for package in sorted(folder.iterdir()):
        user.cwd = shutil.copytree(package, user.home.parent / "project")
        total += sum(path.is_file() for path in user.cwd.rglob("*"))
        user.run("git", "init", "-q")
        user.run("git", "add", "--all", "--force")
        findings = user.draft("--from-file", user.notes, "--with-code").get("findings", [])
        for place, finding in {finding["place"]: finding for finding in findings}.items():
            refused += 1
            lines = (user.cwd / place).read_bytes().split(b"\n")
            line = lines[finding["line"] - 1].strip()[:160]
            print(f"{package.name}/{place}:{finding['line']}: {finding['rule']}: {line!r}")
        shutil.rmtree(user.cwd)
    print(f"refused {refused} of {total} files ({refused / total:.2%})")


def sessions(user: Sender, folder: Path) -> None:
    transcripts = sorted(folder.resolve().iterdir())
    for what, flags in [("a brief", []), ("a brief with its work log", ["--with-session"])]:
        refused = 0
        for transcript in transcripts:
            reply = user.draft("--session", transcript, "--writer", "none", *flags)
            if "error" in reply:
                refused += 1
                print(f"{transcript.name}: {reply['error']['message']}")
        print(f"{what}: refused {refused} of {len(transcripts)} sessions")


def main() -> None:
    with scratch() as folder:
        user = Sender(folder / "home")
        match sys.argv[1:]:
            case ["samples", *seed]:
                made_up(user, int(seed[0]) if seed else 1)
            case ["packages", where]:
                packages(user, Path(where))
            case ["sessions", where]:
                sessions(user, Path(where))
            case _:
                sys.exit(__doc__)


if __name__ == "__main__":
    main()
