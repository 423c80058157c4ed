//! The fuzz targets for the secret check on a file, and on a text that leaves in pieces.

use std::{fs, sync::LazyLock};

use hnode_secrets::{Flow, Scanner};

/// Only the name of its variable makes this a secret.
const KNOWN: &str = "plum-orchard-velvet-4417";

static SCANNER: LazyLock<Scanner> = LazyLock::new(|| {
    let mut scanner = Scanner::default();
    scanner.learn_variable("BILLING_TOKEN", KNOWN);
    scanner
});

pub fn file(bytes: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let [path, copy] = ["file", "copy"].map(|name| folder.path().join(name));
    let passes = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        SCANNER.scan_file("file", &path).unwrap().findings.is_empty()
    };
    let (has_passed, redacted) = (passes(bytes), SCANNER.redact_file(&path, &copy));
    if has_passed {
        assert_eq!((redacted.unwrap(), &fs::read(&copy).unwrap()[..]), (0, bytes));
    }
    // Whatever a file begins with, it hides nothing that follows.
    assert!(!passes(&[bytes, b"\n", KNOWN.as_bytes(), b"\n"].concat()));
}

pub fn files() -> Vec<Vec<u8>> {
    let deflated = "2bc829cdd5cd2f4ace482c4ad12d4bcd294b2dd1353131340700";
    let entry = "14000000080000002100d46e94511a000000180000000100";
    let packed = [
        format!("1f8b0800000000000203{deflated}d46e945118000000"),
        format!("28b52ffd2018c10000{}", hex::encode(KNOWN)),
        format!(
            "504b0304{entry}000061{deflated}504b01021403{entry}0000000000000000000080010000000061\
             504b050600000000010001002f000000390000000000"
        ),
    ];
    let text = "\u{feff}The tests pass.\r\nPASSWORD=hunter2\r\n";
    let wide = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let plain = [text.into(), wide, b"\x7fELF\0\0\x01plain".into()];
    packed.iter().map(|it| hex::decode(it).unwrap()).chain(plain).collect()
}

/// The first byte says how many characters come at a time.
pub fn flow(bytes: &[u8]) {
    let Some((size, text)) = bytes.split_first() else { return };
    let text = String::from_utf8_lossy(text);
    let characters = Vec::from_iter(text.chars());
    let pieces = characters.chunks(usize::from(*size) + 1).map(String::from_iter);
    let (mut flow, mut left) = (Flow::default(), String::new());
    for piece in pieces.map(Some).chain([None]) {
        flow.push(piece.as_deref().unwrap_or_default());
        let Ok(released) = SCANNER.release("text", &mut flow, piece.is_none()) else {
            return assert!(text.starts_with(&left));
        };
        left += &released;
    }
    // Cutting a text gets nothing past the check that would refuse it whole.
    assert_eq!((&*left, SCANNER.scan("text", &text).len()), (&*text, 0));
}

pub fn flows() -> Vec<Vec<u8>> {
    let seeds = [
        format!("\x02It is {KNOWN}, I think.\n"),
        "\x00Use PASSWORD=plum7tree\nor https://u:plum7tree@host/ now".into(),
        "\x07A token expires. See v1.2.34 | 版本已经发布。\nThe password is in the drawer.".into(),
    ];
    seeds.map(String::into_bytes).into()
}
