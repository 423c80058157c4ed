//! The fuzz targets for other programs' settings: a client's JSON, which `setup` edits in place, and
//! a project's `.env` file. The editor is private and stands alone, so it is compiled here once more.

#[allow(dead_code, reason = "only the editor is wanted")]
#[path = "../../node/core/src/clients/setup/json.rs"]
mod json;

use std::collections::BTreeMap;

use hnode_core::os::text_form::{MARK, newline};
use hnode_secrets::Scanner;
use serde_json::json;

type Found = BTreeMap<String, String>;

/// What is added can be read, and taking it out again restores every byte.
pub fn edit(bytes: &[u8]) {
    let (text, ours) = (String::from_utf8_lossy(bytes), json!({"args": ["mcp", "说"]}));
    for path in [&["servers", "hnode"][..], &["hooks", "Stop", "0"]] {
        let (name, found) = (String::new(), &mut Found::new());
        let (mut file, pointer) = (
            json::Document { text: text.to_string(), name, found },
            format!("/{}", path.join("/")),
        );
        let Ok(before) = file.value() else { return };
        if file.set(path, &ours).is_none() {
            assert_eq!(file.text, text);
            continue;
        }
        assert_eq!(file.value().unwrap().pointer(&pointer), Some(&ours));
        file.remove(path);
        let after = file.value().unwrap();
        assert_eq!(after.pointer("/servers/theirs"), before.pointer("/servers/theirs"));
        if before.pointer(&pointer).is_none() {
            assert_eq!(file.text, text);
        }
    }
}

pub fn documents() -> Vec<Vec<u8>> {
    let seeds = [
        "\u{feff}{\r\n\t// Mine\r\n\t\"servers\": {\"theirs\": {}, /* b */},\r\n\t\"hooks\": {}\r\n}\r\n",
        r#"{"servers":{"hnode":1,"theirs":"\ud83d \\ud83d"},"hooks":{"Stop":[ ]}}"#,
        "{\n  \"hooks\": {\n    \"Stop\": [\n      {\"a\": null} // c\n    ]\n  }\n}",
    ];
    seeds.map(Vec::from).into()
}

/// Whatever a `.env` file begins with, it hides no value that follows.
pub fn env(bytes: &[u8]) {
    let (value, mut scanner) = ("plum-orchard-velvet-4417", Scanner::default());
    let text = String::from_utf8_lossy(bytes);
    scanner.learn_env_file(".env", &format!("{text}\nBILLING_TOKEN={value}\n"));
    assert!(!scanner.redact(&format!("{text} {value}")).contains(value));
}

pub fn envs() -> Vec<Vec<u8>> {
    let seeds = [
        "export A_KEY=\"two\nlines \\\" 1234\" # note\r\n# B_PASS: 'hunter22'\nC=`open",
        "URL=postgres://u:plum7tree@host/db\nDSN=Server=a;Password=说plum7tree;\nD_SECRET=${A}",
    ];
    seeds.map(Vec::from).into()
}
