//! Secrets known by their value: the node's own, and those that variables hold.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use regex::Regex;

use crate::{
    Hit, Scanner, begun, file,
    rules::{self, is_path, is_placeholder, listed, only_describes, words},
};

const OWN: &str = "this node's own ";
const OWN_KEY: &str = "this node's own key";
const OWN_PASSWORD: &str = "this node's own password";
pub(crate) const OWN_PHRASE: &str = "this node's own recovery phrase";

/// A variable is secret if a word of its name ends in one of these,
const NAMES: [&str; 7] = ["key", "token", "secret", "password", "passwd", "passphrase", "invite"];
/// or if its name ends in one of these words,
const LAST_WORDS: &str = "pass pwd pw pat auth credential credentials cookie salt pepper";
/// unless the name ends in one of these.
const SETTINGS: &str = "url uri endpoint host domain issuer audience prefix region provider source \
                        mode algorithm ttl expiry expires lifetime version user username email";

/// Stock values, which guard nothing and turn up in ordinary text.
const STOCK: &str = "password postgres changeme disabled localhost development production \
                     optional required internal external";

/// A line of a `.env` file, also one that is commented out. Each loader has its own dialect and
/// expands `$`, so the value is taken as it is written.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?mx) ^[\ \t\#]* (?:export[\ \t]+)? ([A-Za-z0-9_.-]+) [\ \t]*[=:][\ \t]*
        (?: "((?:\\.|[^"\\])*)" | '([^']*)' | `([^`]*)` | (.*?) ) (?:[\ \t]+\#.*)? [\ \t\r]*$"#;
    #[expect(clippy::expect_used, reason = "the pattern is a constant")]
    Regex::new(pattern).expect("the pattern compiles")
});

/// One value. It has no `Debug`, so it cannot be logged.
#[derive(Clone)]
pub(crate) struct Known {
    rule: String,
    spellings: Vec<Finder<'static>>,
}

impl Scanner {
    /// Learns one of the node's keys.
    pub fn learn_key(&mut self, key: &[u8]) {
        // A tool that prints the file makes text of it, and a command's output loses its zeros.
        let printed = String::from_utf8_lossy(key).into_owned().into_bytes();
        let bare = |bytes: &[u8]| bytes.iter().copied().filter(|byte| *byte != 0).collect();
        self.learn(OWN_KEY, vec![bare(key), key.into(), bare(&printed), printed]);
        self.encoded.learn(OWN_KEY, key);
        self.encoded.learn_dumps(OWN_KEY, key);
    }

    /// Learns a recovery phrase that the node keeps.
    pub fn learn_phrase(&mut self, phrase: &str) {
        self.learn_own(OWN_PHRASE, phrase.trim());
    }

    /// Learns a password with which the node logs in somewhere.
    pub fn learn_password(&mut self, password: &str) {
        self.learn_own(OWN_PASSWORD, password.trim());
    }

    /// Learns what is secret of the value of a variable in the environment.
    pub fn learn_variable(&mut self, name: &str, value: &str) {
        self.learn_assigned(&format!("the value of ${name}"), name, value);
    }

    /// Learns the secrets among the variables that `text` sets, which is the `.env` file `file`.
    pub fn learn_env_file(&mut self, file: &str, text: &str) {
        for line in ASSIGNMENT.captures_iter(text) {
            let (_, [name, value]) = line.extract();
            self.learn_assigned(&format!("the value of {name} in {file}"), name, value);
        }
    }

    fn learn_own(&mut self, rule: &'static str, text: &str) {
        if self.learn_text(rule, text) {
            self.encoded.learn(rule, text.as_bytes());
        }
    }

    fn learn_assigned(&mut self, rule: &str, name: &str, value: &str) {
        if is_secret_name(name) {
            self.learn_text(rule, value.trim());
        }
        // Under any name, an address or a connection string may hold a password.
        if value.contains("://") || value.contains(';') {
            for hit in rules::find(value.as_bytes()) {
                self.learn_text(rule, value.get(hit.range).unwrap_or_default());
            }
        }
    }

    /// False for a value that could not be told from ordinary text.
    fn learn_text(&mut self, rule: &str, value: &str) -> bool {
        let all = |test: fn(&u8) -> bool| value.as_bytes().iter().all(test);
        let least = if all(u8::is_ascii_alphabetic) || all(u8::is_ascii_digit) { 8 } else { 6 };
        let stands_in = (is_placeholder(value) && value.len() < 32) || value.starts_with("${");
        let is_telling = value.len() >= least
            && !(stands_in || is_path(value) || listed(STOCK, &value.to_lowercase()));
        if is_telling {
            self.learn(rule, vec![value.into(), value.encode_utf16().map(file::narrow).collect()]);
        }
        is_telling
    }

    fn learn(&mut self, rule: &str, mut spellings: Vec<Vec<u8>>) {
        spellings.retain(|bytes| !bytes.is_empty());
        spellings.dedup();
        let spellings = spellings.iter().map(|bytes| Finder::new(bytes).into_owned()).collect();
        self.known.push(Known { rule: rule.into(), spellings });
    }
}

impl Known {
    pub(crate) fn find(&self, bytes: &[u8]) -> Vec<Hit<'_>> {
        let ranges = self
            .spellings
            .iter()
            .flat_map(|finder| finder.find_iter(bytes).map(|at| at..at + finder.needle().len()));
        ranges.map(|range| Hit { rule: &self.rule, range }).collect()
    }

    /// Where the value begins, if `bytes` end in the middle of it.
    pub(crate) fn unfinished(&self, bytes: &[u8]) -> Option<usize> {
        self.spellings.iter().filter_map(|finder| begun(finder.needle(), bytes)).min()
    }
}

/// Whether `rule` names one of the node's own secrets.
pub(crate) fn is_own(rule: &str) -> bool {
    rule.starts_with(OWN)
}

fn is_secret_name(name: &str) -> bool {
    let words = words(name);
    let is_secret =
        |word: &String| NAMES.iter().any(|end| word.trim_end_matches('s').ends_with(end));
    let ends_in = |list| words.last().is_some_and(|last| listed(list, last));
    (words.iter().any(is_secret) || (ends_in(LAST_WORDS) && name != "PWD"))
        && !(only_describes(&words) || ends_in(SETTINGS) || name.starts_with("GIT_CONFIG_KEY_"))
}
