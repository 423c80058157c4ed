//! Words as a shell reads them.

use crate::text;

/// One argument of a command to paste.
pub fn quote(argument: impl ToString) -> String {
    let argument = text::terminal(&argument.to_string()).into_owned();
    let plain = !argument.is_empty()
        && argument.chars().all(|c| c.is_alphanumeric() || "@:/._-+,".contains(c));
    if plain { argument } else { format!("'{}'", argument.replace('\'', r"'\''")) }
}

/// An argv as one would type it, safe for a terminal.
pub fn command_line(argv: &[String]) -> String {
    argv.iter().map(quote).collect::<Vec<_>>().join(" ").replace('\n', "\\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn other_peoples_text_cannot_steer_a_shell() {
        assert_eq!(super::quote("it's $(x)"), r"'it'\''s $(x)'");
    }
}
