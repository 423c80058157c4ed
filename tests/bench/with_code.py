"""`--with-code` on 10,000 new files, beside `git add -A` on the same files."""

import random
import shutil

from measure import HERE, HNODE, Machine, ratios, report, scratch

FILES = 10_000
ROUNDS = 5


def main() -> None:
    sources = sorted(HERE.parents[1].glob("node/src/cli/*.rs"))
    lines = [line for source in sources for line in source.read_text().splitlines(keepends=True)]
    draw = random.Random(1)
    with scratch() as folder:
        user = Machine(folder / "home")
        address, notes = user.hnode("init")["address"], user.home / "notes.md"
        notes.write_text("The modules are new.\n")
        user.cwd = folder / "project"
        for number in range(FILES):
            path = user.cwd / f"src/part{number % 100}/module{number}.rs"
            path.parent.mkdir(parents=True, exist_ok=True)
            start = draw.randrange(len(lines) - 200)
            path.write_text(f"// {number}\n" + "".join(lines[start : start + draw.randrange(200)]))
        ours, git = [], []
        for _ in range(ROUNDS):
            user.run("git", "init", "-q")
            user.run("sync")
            send = [HNODE, "send", address, "Go on", "--from-file", notes, "--with-code"]
            ours.append(user.run(*send).seconds)
            git.append(user.run("git", "add", "-A").seconds)
            # Moved, since ext4 is slow to hand out inodes that it has just freed.
            shutil.move(user.cwd / ".git", folder / f"git{len(git)}")
        report("--with-code, 10,000 new files, ms", [1000 * seconds for seconds in ours])
        report("git add -A on them, ms", [1000 * seconds for seconds in git])
        report("--with-code against git add -A", ratios(ours, git), at_most=1.2)


if __name__ == "__main__":
    main()
