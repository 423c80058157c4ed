//! Samples are put together at run time, so that no file holds anything like a live key.

use std::{fs, io::Write};

use hnode_keys::{Identity, Phrase};

use super::*;

/// Letters of both cases and digits, the same on every run.
pub(crate) fn random(length: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(length as u64);
    "7q4".chars().chain(std::iter::repeat_with(|| rng.alphanumeric())).take(length).collect()
}

pub(crate) fn phrase() -> String {
    bip39::Mnemonic::from_entropy(&random(16).into_bytes()).unwrap().to_string()
}

pub(crate) fn key_block() -> String {
    let edge = |word| format!("-----{word} OPENSSH {} KEY-----", "PRIVATE");
    [edge("BEGIN"), random(64), random(30) + "==", edge("END")].join("\n")
}

fn knowing(name: &str, value: &str) -> Scanner {
    let mut scanner = Scanner::default();
    scanner.learn_variable(name, value);
    scanner
}

/// Asserts that exactly `secret` is found between `before` and `after`, and redacted whole.
#[track_caller]
pub(crate) fn found(scanner: &Scanner, before: &str, secret: &str, after: &str) {
    let text = [before, secret, after].concat();
    let clean = scanner.redact(&text);
    assert_eq!(clean, [before, REDACTED, after].concat(), "in {text}");
    assert_eq!(scanner.scan("x", &clean), [], "{clean}");
    let refusal = scanner.check("turn 3", &text).unwrap_err().to_string();
    assert!(refusal.contains("turn 3") && !refusal.contains(secret), "{refusal}");
}

#[test]
fn json_inside_json_is_decoded() {
    let scanner = knowing("MY_TOKEN", "quo\"te/é-77");
    let inner = serde_json::json!({
        "password": "zebra", "pem": key_block(), "words": phrase().replace(' ', "\n"), "x": "quo\"te/é-77",
    });
    let mut text = inner.to_string().replace('é', "\\u00e9").replace('/', "\\/");
    for layers in 0..3 {
        assert_eq!(scanner.scan("x", &text).len(), 4, "{text}");
        let mut clean = scanner.redact(&text);
        for _ in 0..layers {
            clean = serde_json::from_str(&clean).unwrap();
        }
        let clean: std::collections::HashMap<String, String> =
            serde_json::from_str(&clean).unwrap();
        assert!(clean.values().all(|value| value == REDACTED), "{clean:?}");
        text = serde_json::to_string(&text).unwrap();
    }
}

#[test]
fn values_from_the_environment_are_found_and_plain_ones_are_not() {
    let secrets = ["MY_KEY", "GH_TOKEN", "app_secret", "PGPASSWORD", "CO_INVITE_CODE", "API_KEYS"];
    for name in secrets {
        let scanner = knowing(name, "plum-tree\n");
        found(&scanner, "a", "plum-tree", "s");
        assert_eq!(scanner.scan("x", "plum-tree")[0].rule, format!("the value of ${name}"));
    }
    #[rustfmt::skip]
    let plain = [
        ("USE_TOKEN", "true"), ("A_KEY", "dummy"), ("A_KEY", ""), ("MAX_TOKENS", "200000"),
        ("SSH_KEY", "/etc/ssh/id"), ("TOKEN_FILE", "token.txt"), ("KEYBOARD", "us-international"),
        ("GIT_CONFIG_KEY_0", "safe.directory"), ("DB_PASSWORD", "postgres"), ("EDITOR", "plum-tree"),
    ];
    for (name, value) in plain {
        assert_eq!(knowing(name, value).scan("x", value), [], "{name}");
    }
}

#[test]
fn the_values_of_an_env_file_count_as_the_environments_do() {
    let mut scanner = Scanner::default();
    scanner.learn_env_file(
        ".env",
        "export A_KEY = plum-tree # live\r\nB_TOKEN='pear $tree'\nDB_PASS=\"fig#tree\"\n# OLD_SECRET=lime-tree\n\
         DATABASE_URL=postgres://app:kiwi-7tree@db/shop\nSMTP_PW=date$1tree\n\
         TOKEN_URL=https://example.com/token\nAPP_NAME=apple-tree\nC_KEY=${A_KEY}\nD_KEY=\nNEXT=other-tree",
    );
    for value in ["plum-tree", "pear $tree", "fig#tree", "lime-tree", "kiwi-7tree", "date$1tree"] {
        found(&scanner, "try ", value, " now");
    }
    assert_eq!(scanner.scan("x", "plum-tree")[0].rule, "the value of A_KEY in .env");
    assert_eq!(
        scanner.scan("x", "https://example.com/token apple-tree ${A_KEY} NEXT=other-tree"),
        []
    );
}

/// Whether `text` is refused as the node's own, even when every finding in it has been allowed.
fn is_own(scanner: &Scanner, text: &[u8]) -> bool {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let scan = |scanner: &Scanner| scanner.scan_file("x", file.path()).unwrap().findings;
    let ids = scan(scanner).into_iter().map(|finding| finding.id).collect();
    scan(&scanner.clone().allowing(ids)).iter().any(|it| !it.allowed && !it.allowable)
}

#[test]
fn the_nodes_own_key_is_known_in_every_common_encoding() {
    use data_encoding::{BASE32, BASE64, BASE64_MIME, BASE64URL_NOPAD, HEXUPPER};
    for seed in 0..50 {
        let (mut rng, mut key) = (fastrand::Rng::with_seed(seed), [0; 32]);
        rng.fill(&mut key);
        let scanner = Scanner::of(&Identity::from_seed(&key));
        let mut inside = vec![7; rng.usize(..70)];
        inside.extend(key.iter().chain(b"and more"));
        let each = |spell: fn(&u8) -> String| key.iter().map(spell).collect::<String>();
        let dump = |line: fn(&[u8]) -> String| -> String {
            inside
                .chunks(16)
                .enumerate()
                .map(|(n, it)| format!("{n:07x}0: {}\n", line(it)))
                .collect()
        };
        let exact =
            [hex::encode(key), HEXUPPER.encode(&key), BASE64.encode(&key), BASE32.encode(&key)];
        for text in &exact {
            found(&scanner, "it is ", text, ".");
        }
        let spellings = [
            BASE64URL_NOPAD.encode(&inside),
            BASE64_MIME.encode(&inside),
            BASE32.encode(&inside).to_lowercase(),
            format!("{key:?}"),
            serde_json::to_string_pretty(&key).unwrap(),
            each(|byte| format!("0x{byte:x}, ")),
            each(|byte| format!("\\x{byte:02x}")),
            each(|byte| format!("{byte:02X}:")),
            each(|byte| format!("\\{byte:03o}")),
            key.escape_ascii().to_string(),
            serde_json::to_string(&String::from_utf8_lossy(&key)).unwrap(),
            dump(|line| format!("{line:02x?} |some text|")),
            dump(|line| {
                line.chunks_exact(2).map(|it| format!("{:02x}{:02x} ", it[1], it[0])).collect()
            }),
        ];
        for text in spellings.iter().chain(&exact) {
            assert!(is_own(&scanner, text.as_bytes()), "{seed}: {text}");
            assert!(!is_own(&scanner, scanner.redact(text).as_bytes()), "{seed}: {text}");
            assert!(!is_own(&Scanner::of(&Identity::from_seed(&[9; 32])), text.as_bytes()));
        }
        assert!(is_own(&scanner, &key) && is_own(&scanner, &inside), "{seed}");
        assert!(is_own(&scanner, &ENCODINGS[3](&hex::encode(key))), "{seed}");
    }
}

#[test]
fn the_nodes_own_key_is_known_inside_an_archive() {
    let me = Identity::generate();
    let content = [&b"text ".repeat(999), &me.transport_seed()[..], &[0; 999]].concat();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&content).unwrap();
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in [("a", &b"other"[..]), ("b", &content)] {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    let (gzip, zip) = (gzip.finish().unwrap(), zip.finish().unwrap().into_inner());
    let cut = gzip[..gzip.len() - 6].to_vec();
    for archive in [gzip, cut, zip, zstd::encode_all(&content[..], 3).unwrap()] {
        assert!(is_own(&Scanner::of(&me), &archive));
        assert!(!is_own(&Scanner::of(&Identity::generate()), &archive));
    }
}

#[test]
fn the_nodes_own_phrase_and_password_cannot_be_allowed_and_anothers_can() {
    let mut scanner = Scanner::of(&phrase().parse::<Phrase>().unwrap().identity());
    scanner.learn_password("plum-tree-7");
    let numbered: String =
        phrase().split(' ').zip(1..).map(|(w, n)| format!("{n}. {w}\n")).collect();
    let base64 = |text: &str| data_encoding::BASE64.encode(text.as_bytes());
    let after_another = base64(&format!("PASSWORD=pear7tree\n{numbered}"));
    let encoded = [hex::encode("plum-tree-7"), base64("me:plum-tree-7"), after_another];
    for text in [phrase(), numbered, "PASSWORD=plum-tree-7x".into()].iter().chain(&encoded) {
        assert!(is_own(&scanner, text.as_bytes()), "{text}");
    }
    assert!(!is_own(&scanner, format!("{}about", "abandon ".repeat(11)).as_bytes()));
}

#[test]
fn an_allowed_value_is_kept_and_hides_no_other() {
    let (scanner, file) =
        (Scanner::of(&Identity::generate()), tempfile::NamedTempFile::new().unwrap());
    let text = "PASSWORD=plum7tree\n".repeat(500) + "PASSWORD=pear7tree\n";
    let id = scanner.scan("x", &text).remove(0).id;
    assert_ne!(id, Scanner::of(&Identity::generate()).scan("x", &text)[0].id);
    let scanner = scanner.allowing([id].into());
    assert_eq!(scanner.redact(&text), text.replace("pear7tree", REDACTED));
    fs::write(&file, &text).unwrap();
    let findings = scanner.scan_file("x", file.path()).unwrap().findings;
    assert_eq!(
        findings.iter().map(|it| (it.line, it.allowed)).collect::<Vec<_>>(),
        [(1, true), (501, false)]
    );
    let file = file.into_temp_path();
    assert_eq!(scanner.redact_file(&file, &file).unwrap(), 1);
}

#[test]
fn every_field_of_a_brief_is_checked() {
    let secret = format!("ghp_{}", random(36));
    let mut brief = Brief::note("t", "");
    brief.user_messages = vec!["clean".into(), format!("one\nTOKEN={secret}")];
    brief.branch = secret.clone();
    let scanner = Scanner::default();
    let listed: Vec<_> = scanner.scan_brief(&brief).iter().map(Finding::to_string).collect();
    assert_eq!(listed, ["a GitHub token in the branch", "a GitHub token in line 2 of turn 2"]);
    assert_eq!(scanner.redact_brief(&mut brief), 2);
    assert!(!String::from_utf8(brief.to_bytes().unwrap()).unwrap().contains(&secret));
}

#[test]
fn any_text_is_scanned_without_a_panic() {
    #[rustfmt::skip]
    let pieces = [
        "password", "PASSWORD", "key", "密码", "=", ":", " ", "\"", "\\", "\\u00e9", "\\u4e2d", "%2", "é", "中",
        "\n", "sk-", "eyJ", ".", "a://", "@", "/", "-----", "BEGIN ", "PRIVATE KEY", "---END ", "a1b2c3d4",
    ];
    let scanner = knowing("A_KEY", "é中é中a1");
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let text: String =
            (0..rng.usize(..12)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        assert_eq!(scanner.redact(&text) == text, scanner.scan("x", &text).is_empty(), "{text}");
        assert!(private(&text).is_empty());
    }
}

type Encode = fn(&str) -> Vec<u8>;

const ENCODINGS: [Encode; 5] = [
    |text| text.into(),
    |text| text.chars().map(|c| c as u8).collect(),
    |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
];

#[test]
fn files_are_checked_and_redacted_in_their_own_encoding() {
    let dir = tempfile::tempdir().unwrap();
    let (from, to) = (dir.path().join("in"), dir.path().join("out"));
    let scanner = knowing("A_SECRET", "crème-brûlée");
    for encode in ENCODINGS {
        fs::write(&from, encode("café\r\nPASSWORD=abc\r\ncrème-brûlée")).unwrap();
        let report = scanner.scan_file("notes", &from).unwrap();
        assert_eq!(report.findings.iter().map(|f| f.line).collect::<Vec<_>>(), [2, 3]);
        assert!(!report.unscanned);
        assert_eq!(scanner.redact_file(&from, &to).unwrap(), 2);
        assert_eq!(fs::read(&to).unwrap(), encode("café\r\nPASSWORD=[redacted]\r\n[redacted]"));
    }
}

#[test]
fn a_secret_appended_in_another_encoding_is_found() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (first, second) in ENCODINGS.iter().flat_map(|a| ENCODINGS.iter().map(move |b| (a, b))) {
        fs::write(&file, [first(&"A line.\n".repeat(999)), second("\nPASSWORD=abc\n")].concat())
            .unwrap();
        assert_eq!(Scanner::default().scan_file("log", file.path()).unwrap().findings.len(), 1);
    }
}

#[test]
fn a_secret_on_the_edge_of_a_window_is_found_once() {
    let dir = tempfile::tempdir().unwrap();
    let (from, to) = (dir.path().join("in"), dir.path().join("out"));
    let filler = |length: usize| "0".repeat(length - 1) + "\n";
    // Threads take a few windows at a time, and the last of those has an edge of its own.
    let ends = [file::WINDOW, file::WINDOW * parallel::threads()];
    for edge in ends.into_iter().flat_map(|end| [end - file::AHEAD, end]) {
        for back in [4, 40] {
            let text = |a: &str, b: &str| {
                format!("{}PASSWORD={a}\n{b}\n{}", filler(edge - back), filler(99))
            };
            fs::write(&from, text("abc", &key_block())).unwrap();
            let report = Scanner::default().scan_file("big", &from).unwrap();
            assert_eq!(report.findings.iter().map(|f| f.line).collect::<Vec<_>>(), [2, 3]);
            Scanner::default().redact_file(&from, &to).unwrap();
            assert!(fs::read_to_string(&to).unwrap() == text(REDACTED, REDACTED));
        }
    }
}

#[test]
fn a_binary_is_reported_as_unscanned_and_still_searched() {
    let dir = tempfile::tempdir().unwrap();
    let (from, to) = (dir.path().join("in"), dir.path().join("out"));
    let mut noise = vec![0; 200_000];
    fastrand::Rng::with_seed(2).fill(&mut noise);
    fs::write(&from, &noise).unwrap();
    let report = Scanner::default().scan_file("image", &from).unwrap();
    assert!(report.unscanned && report.findings.is_empty());
    assert_eq!(Scanner::default().redact_file(&from, &to).unwrap(), 0);
    assert_eq!(fs::read(&to).unwrap(), noise);

    fs::write(&from, [&noise, format!("\0ghp_{}\0", random(36)).as_bytes()].concat()).unwrap();
    assert_eq!(Scanner::default().scan_file("image", &from).unwrap().findings.len(), 1);
    assert!(Scanner::default().redact_file(&from, &to).is_err());
}

#[test]
fn the_shortest_secret_of_each_search_is_found_at_any_place_in_binary_data() {
    let phrase = "act add age aim air all any arm art ask bag bar";
    let in_base64 = data_encoding::BASE64.encode(b"PASSWORD=abc");
    let (near_a_word, escaped) = ("T7q!x4Zp", r"PASS\u0057ORD=abc");
    for secret in [phrase, &in_base64, near_a_word, escaped, "PASSWORD=abc"] {
        for (filler, before) in [0, 0xff].into_iter().flat_map(|it| (0..100).map(move |n| (it, n)))
        {
            let text = [b"secret", &vec![filler; before][..], &[filler], secret.as_bytes(), b"\n"];
            let bytes = [&text.concat()[..], &vec![filler; before]].concat();
            assert_eq!(Scanner::default().hits(&bytes).len(), 1, "{secret} after {before}");
        }
    }
}

#[test]
fn a_short_word_that_packed_data_spells_by_chance_announces_nothing() {
    let packed = b"\x9a\x03\xd4(\xf1".repeat(10);
    let found = |word: &str, between: &[u8]| {
        let bytes = [&packed, &packed, word.as_bytes(), between, b"T7q!x4Zp\xc2"].concat();
        Scanner::default().hits(&bytes).len()
    };
    assert_eq!(found("FtP", &packed), 0);
    assert_eq!([found("ftp", b" jo "), found("login", &packed)], [1, 1]);
    for record in [
        &b"\x0a\x03ftp\x12\x02jo\x1a\x08T7q!x4Zp"[..],
        "ftp 服务器的用户和口令如下所示 T7q!x4Zp".as_bytes(),
    ] {
        assert_eq!(Scanner::default().hits(record).len(), 1);
    }
}

#[test]
fn private_paths_and_hosts_are_listed() {
    let text = r"See /home/ann/notes.md. Or C:\Users\Ann\x, ~/.ssh/config, 10.2.3.4:80, db.corp and
        http://nas.local/ but not src/home/page.tsx, .env.local, settings.local.json, 1.2.3.4,
        threading.local() or 8.10.1.2.3";
    let listed: Vec<_> = private(text).into_iter().map(|found| &text[found.range]).collect();
    let expected = [
        "/home/ann/notes.md",
        r"C:\Users\Ann\x",
        "~/.ssh/config",
        "10.2.3.4",
        "db.corp",
        "nas.local",
    ];
    assert_eq!(listed, expected);
}
