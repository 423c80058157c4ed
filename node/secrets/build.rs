//! Turns the rule files into tables, so that no command has to parse them when it starts.

use std::error::Error;
use std::{env, fs, path::Path};

use toml::{Table, Value};

/// Each table: its name, the type of its rows, the key that holds them, and its files.
const TABLES: [(&str, &str, &str, &[&str]); 4] = [
    ("TOKENS", "Token", "token", &TOKEN_FILES),
    ("PROVIDERS", "&str", "providers", &TOKEN_FILES),
    ("LABELLED", "Form", "form", &["forms/labelled"]),
    ("MARKED", "Form", "form", &["forms/marked"]),
];

const TOKEN_FILES: [&str; 4] = ["tokens/cloud", "tokens/code", "tokens/models", "tokens/services"];

fn main() -> Result<(), Box<dyn Error>> {
    for (name, kind, key, files) in TABLES {
        let mut rows = Vec::new();
        for file in files {
            let path = format!("src/rules/{file}.toml");
            println!("cargo::rerun-if-changed={path}");
            let file: Table = fs::read_to_string(path)?.parse()?;
            let values = file.get(key).and_then(Value::as_array).into_iter().flatten();
            rows.extend(values.map(|value| row(kind, value)));
        }
        let code =
            format!("pub(super) static {name}: [{kind}; {}] = [{}];", rows.len(), rows.join(",\n"));
        fs::write(Path::new(&env::var("OUT_DIR")?).join(name), code)?;
    }
    Ok(())
}

fn row(kind: &str, value: &Value) -> String {
    let pattern = |it| format!("Some(Pattern::new({}))", literal(it));
    let variant = |key, or| value.get(key).and_then(Value::as_str).unwrap_or(or);
    let required = |key| value.get(key).map_or("&[]".into(), literal);
    match kind {
        "Token" => format!(
            "Token {{ name: {}, marks: {}, shape: Pattern::new({}), unless: {} }}",
            required("name"),
            required("marks"),
            required("shape"),
            required("unless"),
        ),
        "Form" => format!(
            "Form {{ marks: {}, after: Pattern::new({}), before: {}, \
             need: Need::{}, enough: Need::{}, setting: Setting::{} }}",
            required("marks"),
            required("after"),
            value.get("before").map_or("None".into(), pattern),
            variant("need", "Literal"),
            variant("enough", "Opaque"),
            variant("setting", "Code"),
        ),
        _ => literal(value),
    }
}

fn literal(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("&[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", "))
        }
        _ => format!("{:?}", value.as_str().unwrap_or_default()),
    }
}
