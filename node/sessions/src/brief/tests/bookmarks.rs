//! A reading that goes on from a bookmark gives what a whole one gives.

use super::*;

#[test]
fn a_session_that_grows_and_is_rewritten_drafts_as_if_read_whole() {
    let mut random = fastrand::Rng::with_seed(20);
    for name in ["claude", "claude-extra", "codex", "codex-extra"] {
        let (home, original, _) = sample(name);
        let (homes, scratch) = (Homes::under(&home), TempDir::new().unwrap());
        let (file, bookmark) = (scratch.path().join("copy"), scratch.path().join("bookmark"));
        let (mut whole, mut length, mut compared) = (fs::read(original).unwrap(), 0, 0);
        while length < whole.len() {
            match random.u8(..12) {
                0 => length -= random.usize(..=length.min(5000)),
                1 => whole[random.usize(1..length.max(2))] ^= u8::from(length > 30_000),
                _ => length = whole.len().min(length + random.usize(..6000)),
            }
            put(&file, &whole[..length]);
            let Ok(mut session) = homes.named(file.to_str().unwrap(), &home) else { continue };
            let [plain, resumed] = [None, Some(bookmark.clone())].map(|bookmark| {
                session.bookmark = bookmark;
                format!("{:?}", from_session("", &homes, &session, &Scanner::default()))
            });
            assert_eq!(plain, resumed, "{name}, {length} bytes");
            compared += usize::from(plain.starts_with("Ok"));
        }
        assert!(compared > 3 && bookmark.exists(), "{name}");
    }
}
