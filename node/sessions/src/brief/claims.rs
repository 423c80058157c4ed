//! What a model's sentences say of the checks, held against how those came out.

use std::sync::LazyLock;

use regex::Regex;

use super::own;
use crate::commands::{self, Purpose, among};

/// A check as the subject, the little words after it, and an outcome.
static CLAIM: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"(?x) ( (?-u:\b)(?:tests?|suite|build|lint|linter|clippy|checks|everything) | 测试 | 构建 )
        ( (?:\ (?:all|also|are|both|did|do|does|have|has|is|not|now|still|was|were)(?:n['’]t)?)*\  | [全部都已经均未不没]* )
        ( (?:pass(?:es|ed|ing)?|green|clean|succeed(?:s|ed)?|fail(?:s|ed|ing)?|broken|red)(?-u:\b) | 通过 | 失败 )",
    )
    .ok()
});

/// After one of these in its clause, an outcome is a goal or a condition, or lies in the past.
const UNASSERTED: &str = "a after before earlier ensure first for get if initially make means must no \
    once should so sure that unless until when whether";

/// `text` without the sentences that give a check another outcome than `verified` does.
pub(super) fn borne_out(text: &str, verified: &[String]) -> String {
    let kept = text.lines().filter_map(|line| {
        let wrong = own::sentences(line)
            .filter(|at| contradicts(&line[at.clone()].to_lowercase(), verified));
        let wrong: Vec<_> = wrong.collect();
        let mut rest = line.to_owned();
        wrong.iter().rev().for_each(|range| rest.replace_range(range.clone(), ""));
        (wrong.is_empty() || rest.contains(char::is_alphabetic)).then(|| rest.trim_end().to_owned())
    });
    kept.collect::<Vec<_>>().join("\n")
}

fn contradicts(sentence: &str, verified: &[String]) -> bool {
    CLAIM.iter().flat_map(|claim| claim.captures_iter(sentence)).any(|found| {
        let before = &sentence[..found.get_match().start()];
        let clause = before.rsplit([',', ';', ':', '，', '；']).next().unwrap_or(before);
        let (_, [subject, between, outcome]) = found.extract();
        let kind = match subject {
            "checks" | "everything" => None,
            "build" | "构建" => Some(Purpose::Build),
            "lint" | "linter" | "clippy" => Some(Purpose::Lint),
            _ => Some(Purpose::Test),
        };
        let is_meant = |line: &&String| {
            let purposes = commands::purposes(line.split_once(": ").map_or("", |it| it.1));
            purposes.iter().any(|&purpose| kind.is_none_or(|kind| kind == purpose))
        };
        let lines: Vec<_> = verified.iter().filter(is_meant).collect();
        let Some(latest) = lines.first() else { return false };
        let failed = |line: &&String| line.starts_with("failed:");
        let negated = ["not", "n't", "n’t", "未", "不", "没"].iter().any(|it| between.contains(it));
        let says_failed =
            negated != (outcome.starts_with("fail") || among("broken red 失败", outcome));
        let is_wrong = if says_failed {
            !lines.iter().any(failed) && latest.starts_with("passed:")
        } else {
            !latest.starts_with("passed:")
                || lines.iter().any(|it| failed(it) && !it.ends_with("(stale)"))
        };
        let is_goal = ["需要", "确保", "让", "直到"].iter().any(|it| clause.contains(it));
        is_wrong && !is_goal && !clause.split_whitespace().any(|word| among(UNASSERTED, word))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_checks_refute_is_dropped() {
        let failing = ["failed: pytest".to_owned(), "passed: ruff check".into()];
        let passing = ["passed: pytest".to_owned()];
        for (checks, refuted, sound) in [
            (
                &failing[..],
                "All tests pass with no failures.|All 4 tests pass, so you should merge.|\
                 All checks are green.|Lint is not clean.|测试已全部通过。",
                "The password form has a test.|The latest change cleans up.|Make the tests pass.|\
                 The tests don't pass.|Lint passes.|The build passes.",
            ),
            (
                &passing,
                "Two tests are still failing.|测试未通过。",
                "Latest migration failed.|Added a test for failed payments.|At first the tests failed.",
            ),
        ] {
            refuted.split('|').for_each(|it| assert_eq!(borne_out(it, checks), ""));
            sound.split('|').for_each(|it| assert_eq!(borne_out(it, checks), it));
        }
    }
}
