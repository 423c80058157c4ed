//! What a step of a script is for, by its program and arguments.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::split::Step;

/// What a step does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Purpose {
    /// It changes nothing and proves nothing.
    Look,
    Test,
    Build,
    Lint,
    /// It changes files in the checkout.
    Edit,
    Other,
}

impl Purpose {
    pub fn is_check(self) -> bool {
        matches!(self, Self::Test | Self::Build | Self::Lint)
    }
}

const LOOKS: &str = "[ [[ ag awk basename bat cat cd cmp column comm command cut date df diff dirname \
    du echo egrep exit export false fd file find for get-childitem get-content grep head hexdump jq \
    less ls lsof nl od pgrep popd printenv printf ps pushd pwd read readlink realpath rg sed \
    select-object select-string set sleep sort source stat strings tail tee test tr tree true type \
    uname uniq wait wc which whoami xargs xxd yq";
const GIT_LOOKS: &str = "blame branch cat-file check-ignore config describe diff fetch for-each-ref \
    grep log ls-files ls-remote ls-tree merge-base reflog remote rev-list rev-parse shortlog show \
    show-ref status";
const GIT_EDITS: &str = "am apply cherry-pick merge mv pull rebase restore revert rm";
/// Commands of other programs that only look, such as `gh pr view` and `go doc`.
const LOOKING_VERBS: &str =
    "checks diff doc env help info list logs ls ps search show status version view";
const TEST_TOOLS: &str = "ava bats ctest ginkgo gotestsum jest mocha nox pest phpunit py.test pytest \
    rspec tox unittest vitest";
const LINT_TOOLS: &str = "actionlint basedpyright eslint flake8 golangci-lint hadolint markdownlint \
    mypy oxlint phpstan pre-commit pylint pyright rubocop shellcheck staticcheck stylelint \
    svelte-check swiftlint tsc tsgo vue-tsc yamllint";
/// These check only when asked to.
const FORMATTERS: &str = "black gofmt gofumpt goimports isort prettier rustfmt";
/// Their first operand says what they do.
const TOOLCHAINS: &str = "bazel biome cargo dart deno dotnet flutter go mix next playwright ruff \
    swift terraform ty vite zig";
/// They run the project's own tasks, whose names say what they do.
const TASK_RUNNERS: &str = "bun composer gradle gradlew just make mise mvn mvnw npm nx pnpm poe rails \
    rake sbt task turbo xcodebuild yarn";
const INTERPRETERS: &str = "bash node php python python3 ruby sh tsx zsh";
const TASKS: [(Purpose, &str); 3] = [
    (Purpose::Test, "test tests nextest spec e2e pytest vitest jest"),
    (Purpose::Lint, "lint vet clippy check typecheck tsc eslint analyze validate verify"),
    (Purpose::Build, "build compile"),
];

/// With one of these in its name, a task only prepares for checks.
const CHORES: &str = "clean data fixtures gen generate reset seed setup";

/// Whether `word` is one of those in `list`.
pub(crate) fn among(list: &str, word: &str) -> bool {
    list.as_bytes()
        .split(|&byte| byte == b' ')
        .any(|known| known.eq_ignore_ascii_case(word.as_bytes()))
}

pub(super) fn of(step: &Step) -> Purpose {
    let (program, git) = (step.program(), step.git());
    let first = step.operands().next().unwrap_or_default();
    if edits(step, first) {
        return Purpose::Edit;
    }
    let only_asks = "--help -h --version --list -list --listTests --collect-only --co --dry-run";
    let asks = step.words.iter().skip(1).any(|word| among(only_asks, word))
        || (program == "tsc" && step.has(&["-v"]));
    if program.is_empty() || among(LOOKS, program) || among(GIT_LOOKS, git) || asks {
        return Purpose::Look;
    }
    let sets_up =
        among("version help cache config install autoupdate", first) || step.has(&["--init"]);
    let looks = step.operands().take(2).any(|verb| among(LOOKING_VERBS, verb))
        || (program == "gh" && first == "api" && !step.has(&["-X", "--method", "-f", "-F"]));
    match check(step, first).filter(|_| !sets_up) {
        Some(Purpose::Test) if step.has(&["--no-run"]) => Purpose::Build,
        Some(check) => check,
        None if looks && git.is_empty() => Purpose::Look,
        None => Purpose::Other,
    }
}

/// Whether a file is a note, a plan or a log, which no check reads.
pub(crate) fn is_scratch(path: &str) -> bool {
    let folders = ["/tmp/", "/var/folders/", "/.claude/", "/.codex/", "\\Temp\\", "\\.claude\\"];
    ["/dev/", "$"].iter().any(|it| path.starts_with(it))
        || path.ends_with(".log")
        || (folders.iter().any(|it| path.contains(it)) && !path.contains("worktrees"))
}

fn edits(step: &Step, first: &str) -> bool {
    let (program, git) = (step.program(), step.git());
    let in_place = step.words.iter().any(|it| it.starts_with("-i") || it.starts_with("-pi"));
    // What has no extension is more often a folder of build results than a source file.
    let is_source = |path: &str| {
        !is_scratch(path)
            && Path::new(path).extension().is_some_and(|it| it != "out" && it != "bak")
    };
    let script_writes =
        [".write(", ".write_text(", "writeFileSync("].iter().any(|it| step.input.contains(it));
    (among("sed perl", program) && in_place && !step.operands().last().is_some_and(is_scratch))
        || (among("cat echo printf", program) && step.writes.iter().any(|path| !is_scratch(path)))
        || (program == "tee" && !step.input.is_empty() && !is_scratch(first))
        || (among("rm mv", program) && step.operands().any(is_source))
        || (among(INTERPRETERS, program) && script_writes)
        || program == "patch"
        || among(GIT_EDITS, git)
        || (among("checkout switch", git) && !step.has(&["-b", "-B", "-c", "-C"]))
        || (git == "reset" && step.has(&["--hard"]))
}

fn check(step: &Step, first: &str) -> Option<Purpose> {
    let program = step.program();
    let named = |name: &str| {
        let has = |list| name.split([':', '-', '_', '/', '.']).any(|part| among(list, part));
        let task = TASKS.into_iter().find(|(_, list)| has(list));
        task.filter(|_| !has(CHORES)).map(|(purpose, _)| purpose)
    };
    let tool = |name| {
        let tools = [(Purpose::Test, TEST_TOOLS), (Purpose::Lint, LINT_TOOLS)];
        tools.into_iter().find(|(_, list)| among(list, name)).map(|(purpose, _)| purpose)
    };
    // A script's name counts, and its folder if that is `test` or `lint` itself.
    let script = |path: &str| {
        let mut parts = path.rsplit('/');
        let by_name = parts.next().and_then(named);
        by_name.or(parts.next().filter(|it| among("test tests lint", it)).and_then(named))
    };
    if among(FORMATTERS, program) || among("fmt format", first) {
        let checks = step.has(&["--check", "-l", "-d"]) && !step.has(&["-w", "--write"]);
        checks.then_some(Purpose::Lint)
    } else if among(TOOLCHAINS, program) {
        named(first).filter(|_| !first.contains(['/', '.']))
    } else if among(TASK_RUNNERS, program) {
        let manages =
            |word: &&str| among("add i info install ls remove uninstall update view why", word);
        let names = step.operands().take_while(|it| !manages(it));
        let mut names = names.filter(|it| !it.contains(['/', '=']));
        let bare =
            program == "make" && step.operands().all(|it| it == "all" || it.parse::<u8>().is_ok());
        names.find_map(|name| tool(name).or(named(name))).or(bare.then_some(Purpose::Build))
    } else if step.has(&["--test", "--build"]) && among("node tsx cmake", program) {
        Some(if program == "cmake" { Purpose::Build } else { Purpose::Test })
    } else if among(INTERPRETERS, program) && !step.has(&["-c", "-e", "-"]) {
        script(first).or(step.has(&["test"]).then_some(Purpose::Test))
    } else {
        // A program outside the project, such as `/tmp/app-test`, is what is being tried out.
        let own = step.words.first().filter(|it| it.contains('/') && !it.starts_with("/tmp/"));
        tool(program).or(own.and_then(|path| script(path)))
    }
}
