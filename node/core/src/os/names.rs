//! Which names a file can have on every system, and which of them are one and the same.

use unicode_normalization::UnicodeNormalization;

/// Whether Windows takes `name` for a device, as it does whatever the case and the extension.
pub(crate) fn is_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end_matches(' ').to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or_else(|| stem.strip_prefix("LPT"));
    let is_number = |it: &str| it.chars().count() == 1 && "0123456789¹²³".contains(it);
    ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&&*stem)
        || port.is_some_and(is_number)
}

/// Whether Windows gives a file exactly this name. It drops final dots and spaces, and reads what
/// stands around a colon as a drive or a hidden stream.
pub(crate) fn suits_windows(name: &str) -> bool {
    let is_banned = |c: char| c < ' ' || r#"<>:"/\|?*"#.contains(c);
    !name.contains(is_banned) && !name.ends_with(['.', ' ']) && !is_device(name)
}

/// The same for all names that Windows or macOS takes for one: both ignore case, and macOS ignores
/// how a letter is composed.
pub(crate) fn folded(name: &str) -> String {
    name.nfd().flat_map(char::to_lowercase).flat_map(char::to_uppercase).nfd().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_keeps_some_names_to_itself() {
        for name in
            ["CON", "nul.tar.gz", "aux .c", "Com1", "lpt².x", "C:x", "a.", "a ", r"a\b", "a?"]
        {
            assert!(!suits_windows(name), "{name}");
        }
        for name in ["console.c", "com10", "com", "a.con", ".nul", "说明 2.md", " a"] {
            assert!(suits_windows(name), "{name}");
        }
    }

    #[test]
    fn case_and_composition_make_no_other_name() {
        for [one, other] in
            [["É", "e\u{301}"], ["한", "\u{1112}\u{1161}\u{11ab}"], ["ſς", "sσ"], ["ẞ", "ss"]]
        {
            assert_eq!(folded(one), folded(other));
        }
        assert_ne!(folded("é"), folded("e"));
    }
}
