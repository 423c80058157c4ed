//! A shell script as the programs that it runs. It follows POSIX quoting far enough to tell a
//! command from text that only mentions one, and takes any input.

use std::ops::Range;

/// What may stand before a program without changing which program it is.
#[rustfmt::skip]
const LAUNCHERS: [&str; 37] = [
    "!", "{", "if", "then", "else", "elif", "do", "while", "until", "time", "env", "sudo", "nice",
    "nohup", "exec", "timeout", "gtimeout", "xvfb-run", "rtk", "npx", "bunx", "uvx", "bun x",
    "uv run", "poetry run", "pipenv run", "hatch run", "pdm run", "bundle exec", "pnpm exec",
    "pnpm dlx", "mise exec", "mise x", "python -m", "python3 -m", "go tool", "coverage run",
];

/// Longest first.
const JOINS: [(&str, Join); 9] = [
    ("&&", Join::And),
    ("||", Join::Or),
    ("|&", Join::Pipe),
    ("|", Join::Pipe),
    ("&", Join::Background),
    (";", Join::Next),
    ("\n", Join::Next),
    ("(", Join::Next),
    (")", Join::Next),
];

/// One program with its arguments.
#[derive(Debug, Default)]
pub(super) struct Step {
    /// Unquoted, from the program on: variables and launchers such as `npx` are left out.
    pub words: Vec<String>,
    /// Those variables and launchers.
    pub before: Vec<String>,
    /// The files that its output is redirected to.
    pub writes: Vec<String>,
    /// Its here-document.
    pub input: String,
    /// Where it stands in the script, with all that `words` leaves out.
    pub span: Range<usize>,
    /// How the next step follows it.
    pub then: Join,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Join {
    #[default]
    Next,
    And,
    Or,
    Pipe,
    Background,
}

impl Step {
    /// The program's name without its folder.
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| program(word))
    }

    /// The arguments that are not options.
    pub fn operands(&self) -> impl Iterator<Item = &str> {
        self.words.iter().skip(1).map(String::as_str).filter(|word| !word.starts_with(['-', '+']))
    }

    /// Whether any of `options` is an argument.
    pub fn has(&self, options: &[&str]) -> bool {
        self.words.iter().skip(1).any(|word| options.contains(&word.as_str()))
    }

    pub fn is_launched_by(&self, launchers: &[&str]) -> bool {
        self.before.iter().any(|word| launchers.contains(&word.as_str()))
    }

    /// Git's command, such as `commit`; empty for another program.
    pub fn git(&self) -> &str {
        let pairs = self.words.windows(2).filter(|_| self.program() == "git");
        let mut verbs =
            pairs.filter(|it| !it[1].starts_with('-') && it[0] != "-C" && it[0] != "-c");
        verbs.next().map_or("", |pair| &pair[1])
    }

    fn drop_launchers(&mut self) {
        let mut rest = self.words.as_slice();
        while let Some(first) = rest.first() {
            let launches = |launcher: &&str| match launcher.split_once(' ') {
                Some((name, verb)) => {
                    name == program(first) && rest.get(1).is_some_and(|it| it == verb)
                }
                None => *launcher == program(first),
            };
            let theirs = rest.len() < self.words.len()
                && first.starts_with(|c: char| c == '-' || c.is_ascii_digit());
            let length = match LAUNCHERS.into_iter().find(launches) {
                _ if theirs
                    && ["--with", "--extra", "--group", "--project", "-u"].contains(&&**first) =>
                {
                    2
                }
                _ if theirs
                    || first.split_once('=').is_some_and(|(name, _)| !name.contains('/')) =>
                {
                    1
                }
                Some(launcher) => launcher.split(' ').count(),
                None => break,
            };
            rest = rest.get(length..).unwrap_or_default();
        }
        self.before = self.words.drain(..self.words.len() - rest.len()).collect();
    }
}

fn program(word: &str) -> &str {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word).trim_end_matches(".exe");
    if name.starts_with("python3.") { "python3" } else { name }
}

/// The steps of `script`, in order.
pub(super) fn split(script: &str) -> Vec<Step> {
    let (mut steps, mut step) = (Vec::<Step>::new(), Step::default());
    let (mut rest, mut documents) = (script, Vec::new());
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\r']);
        let start = script.len() - rest.len();
        let arrow = rest.strip_prefix(['1', '2', '&']).unwrap_or(rest);
        let join = JOINS.into_iter().find(|(mark, _)| rest.starts_with(mark));
        if let Some(after) = rest.strip_prefix("\\\n") {
            rest = after;
        } else if rest.starts_with('#') {
            rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
        } else if arrow.starts_with(['<', '>']) {
            let target = arrow.trim_start_matches(['<', '>', '&', '-']);
            let name;
            (name, rest) = word(target.trim_start_matches(' '));
            match &arrow[..arrow.len() - target.len()] {
                "<<" | "<<-" => documents.push((steps.len(), name)),
                ">" | ">>" => step.writes.push(name),
                _ => {}
            }
            step.span.end = script.len() - rest.len();
        } else if let Some((mark, join)) = join.or(rest.is_empty().then_some(("", Join::Next))) {
            rest = &rest[mark.len()..];
            let ends_group =
                step.words.first().is_none_or(|it| ["}", "done", "fi"].contains(&&**it));
            if !ends_group {
                step.drop_launchers();
                steps.push(Step { then: join, ..step });
            } else if let Some((last, earlier)) =
                steps.split_last_mut().filter(|_| join != Join::Next)
            {
                // A pipe after a group hides how everything in the group ended.
                let hidden =
                    earlier.iter_mut().filter(|it| join == Join::Pipe && it.then == Join::And);
                hidden.for_each(|it| it.then = Join::Next);
                last.then = join;
            }
            step = Step::default();
            for (owner, end) in documents.extract_if(.., |_| mark == "\n") {
                let text;
                (text, rest) = document(rest, &end);
                steps.get_mut(owner).into_iter().for_each(|it| it.input = text.into());
            }
            if mark.is_empty() {
                return steps;
            }
        } else {
            let text;
            (text, rest) = word(rest);
            let start = if step.words.is_empty() { start } else { step.span.start };
            step.span = start..script.len() - rest.len();
            step.words.push(text);
        }
    }
}

/// Splits off a word, without its quotes.
fn word(mut rest: &str) -> (String, &str) {
    let (mut text, mut quote) = (String::new(), None);
    while let Some(c) = rest.chars().next() {
        let after = &rest[c.len_utf8()..];
        rest = match (quote, c) {
            (None, ' ' | '\t' | '\r' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>') => break,
            (None, '\'' | '"') | (Some('\''), '\'') | (Some('"'), '"') => {
                quote = quote.xor(Some(c));
                after
            }
            (None | Some('"'), '\\')
                if after.starts_with(['"', '\'', '\\', '$', '`', ' ', ';']) =>
            {
                text.push_str(&after[..1]);
                &after[1..]
            }
            (None | Some('"'), '$') if after.starts_with('(') => {
                let (value, after) = substitution(rest);
                text.push_str(value);
                after
            }
            _ => {
                text.push(c);
                after
            }
        };
    }
    (text, rest)
}

/// Splits off `$(…)`. Agents pass a commit's message as `$(cat <<EOF …)`, which gives that message.
fn substitution(text: &str) -> (&str, &str) {
    if let Some((end, body)) = text.strip_prefix("$(cat <<").and_then(|it| it.split_once('\n')) {
        let (body, after) = document(body, end.trim_matches(['-', ' ', '\'', '"', '\r']));
        return (body, after.split_once(')').map_or(after, |(_, after)| after));
    }
    let mut depth = 0;
    let close = text.bytes().skip(1).position(|byte| {
        depth += i64::from(byte == b'(') - i64::from(byte == b')');
        depth == 0
    });
    text.split_at(close.map_or(text.len(), |at| at + 2))
}

/// Splits off a here-document that ends at the line `end`.
fn document<'a>(text: &'a str, end: &str) -> (&'a str, &'a str) {
    let length =
        text.split_inclusive('\n').take_while(|line| line.trim() != end).map(str::len).sum();
    let (body, after) = text.split_at(length);
    (body, after.split_once('\n').map_or("", |(_, after)| after))
}
