//! The layers that `docs/design/architecture.md` draws are those of the code.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    process::Command,
};

use regex::Regex;

/// A file's module path, and its code without comments or unit tests.
type Module = (Vec<String>, String);

#[test]
fn each_room_of_the_core_imports_only_those_below_it() {
    let table = section(include_str!("../../docs/design/architecture.md"), "The rooms");
    let rooms = captures(r"(?m)^\| `(\w+)(?:/|\.rs)`", table);
    let height = |name: &String| rooms.iter().rev().position(|room| room == name);
    let mut found = BTreeSet::new();
    for (path, code) in modules("node/core/src").iter().filter(|(path, _)| !path.is_empty()) {
        found.insert(path[0].clone());
        for import in imports(path, code) {
            // What the crate's root exports is `Node`, or `Listing`.
            let room = import[0].to_lowercase();
            assert!(
                height(&room).unwrap() <= height(&path[0]).unwrap(),
                "{path:?} uses {import:?}"
            );
        }
    }
    assert_eq!(found, rooms.into_iter().collect());
}

/// A method that one room added to another's type could be used from below with no import.
#[test]
fn a_room_adds_methods_only_to_its_own_types() {
    let mut rooms = BTreeMap::<_, String>::new();
    for (path, code) in modules("node/core/src") {
        *rooms.entry(path.first().cloned()).or_default() += &code;
    }
    // Methods that come as a trait take an import.
    let as_trait = Regex::new(r"#\[ext\(.*\nimpl").unwrap();
    for (room, code) in rooms {
        let code = as_trait.replace_all(&code, "");
        let own = captures(r"(?:struct|enum|(?:handle|words)! \{)\s+(\w+)", &code);
        for name in captures(r"(?m)^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{", &code) {
            assert!(own.contains(&name), "{room:?} adds to {name}");
        }
    }
}

#[test]
fn no_folders_import_each_other() {
    for source in ["node/src", "node/core/src", "node/sessions/src", "node/secrets/src"] {
        let modules = modules(source);
        let is_folder = |path: &[String]| {
            modules.iter().any(|(it, _)| it.len() > path.len() && it.starts_with(path))
        };
        let mut uses = BTreeSet::new();
        for (from, code) in &modules {
            for to in imports(from, code) {
                let fork = from.iter().zip(&to).position(|(a, b)| a != b);
                let siblings = fork.map(|at| (from[..=at].to_vec(), to[..=at].to_vec()));
                uses.extend(siblings.filter(|(from, to)| is_folder(from) && is_folder(to)));
            }
        }
        // Whatever is left once all that ends somewhere is taken away runs in a circle.
        while let Some(last) = uses.iter().find(|(_, to)| uses.iter().all(|(from, _)| from != to)) {
            uses.remove(&last.clone());
        }
        assert!(uses.is_empty(), "in {source}: {uses:?}");
    }
}

#[test]
fn only_a_face_suggests_a_command() {
    // These write for someone else's reader: a mail's recipient, an agent, or a service manager.
    let authors = ["delivery/routes/email/compose", "handoffs/threads/open", "os/service"];
    let commands = captures(
        "`([a-z]+)",
        section(include_str!("../../docs/reference/commands.md"), "Commands"),
    );
    assert!(commands.iter().any(|command| command == "inbox"), "{commands:?}");
    let suggestion = Regex::new(&format!(r#"["`:] ?hnode ({})\b"#, commands.join("|"))).unwrap();
    for source in ["node/core/src", "node/sessions/src", "node/secrets/src"] {
        for (path, code) in modules(source) {
            let path = path.join("/");
            assert_eq!(suggestion.is_match(&code), authors.contains(&&*path), "{path}");
        }
    }
}

#[test]
fn a_program_that_only_calls_compiles_no_face_and_no_server() {
    let tree = "tree --locked -p hnode --no-default-features -e normal --prefix none".split(' ');
    let tree = Command::new(env!("CARGO")).args(tree).output().unwrap();
    let crates = captures(r"(?m)^(\S+) v", &String::from_utf8(tree.stdout).unwrap());
    assert!(crates.contains(&"libp2p".into()), "{}", String::from_utf8_lossy(&tree.stderr));
    for unwanted in ["clap", "askama", "rmcp", "axum", "async-imap", "tokio-postgres"] {
        assert!(!crates.contains(&unwanted.into()), "{unwanted}");
    }
}

fn modules(source: &str) -> Vec<Module> {
    fn walk(folder: &Path, above: &[String], into: &mut Vec<Module>) {
        for file in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = file.file_stem().unwrap().to_str().unwrap();
            let mut path = above.to_vec();
            path.extend((!["mod", "lib"].contains(&name)).then(|| name.to_owned()));
            if ["tests", "model"].contains(&name) {
                continue;
            } else if file.is_dir() {
                walk(&file, &path, into);
            } else if file.extension().is_some_and(|extension| extension == "rs") {
                let text = fs::read_to_string(&file).unwrap();
                let code = text.lines().take_while(|line| *line != "mod tests {");
                let code = code.filter(|line| !line.trim_start().starts_with("//"));
                into.push((path, code.flat_map(|line| [line, "\n"]).collect()));
            }
        }
    }
    let mut all = Vec::new();
    walk(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(source), &[], &mut all);
    all
}

/// The whole path of everything that `code` names by way of `crate::` or `super::`.
fn imports(module: &[String], code: &str) -> Vec<Vec<String>> {
    fn tree(
        tokens: &mut dyn Iterator<Item = &str>,
        mut path: Vec<String>,
        into: &mut Vec<Vec<String>>,
    ) -> bool {
        loop {
            match tokens.next() {
                Some("crate") => path.clear(),
                Some("super") => drop(path.pop()),
                Some("{") => {
                    while tree(tokens, path.clone(), into) {}
                    return tokens.next() == Some(",");
                }
                Some("}") => return false,
                name => path.extend(name.map(str::to_owned)),
            }
            let next = tokens.next();
            if next != Some("::") {
                into.push(path);
                return next == Some(",");
            }
        }
    }
    let (token, mut all) = (Regex::new(r"\w+|::|\S").unwrap(), Vec::new());
    for start in Regex::new(r"[^:\w](crate|super)::").unwrap().find_iter(code) {
        let mut tokens = token.find_iter(&code[start.start() + 1..]).map(|it| it.as_str());
        tree(&mut tokens, module.to_vec(), &mut all);
    }
    all
}

fn section<'a>(page: &'a str, heading: &str) -> &'a str {
    page.split("\n## ").skip(1).find(|part| part.starts_with(heading)).unwrap()
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

#[test]
fn imports_are_read_in_every_spelling() {
    let code = " use crate::{a::{B, c::D}, e::F,\n}; use super::g::H; crate::i::j(super::super::K)";
    let found = imports(&["x", "y"].map(String::from), code);
    let found: Vec<_> = found.iter().map(|path| path.join("::")).collect();
    assert_eq!(found, ["a::B", "a::c::D", "e::F", "x::g::H", "i::j", "K"]);
}
