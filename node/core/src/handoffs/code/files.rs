//! The uncommitted files of carried code, once they are packed: where each is, and changing them.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Read as _, Seek as _, SeekFrom, Write as _},
    ops::Range,
    path::Path,
};

use hnode_secrets::{REDACTED, Scanner};

use super::{Change, FILES, Kind, MANIFEST, Manifest, Name, Parts, bad, find};
use crate::{
    error::{At, Result},
    handoffs::attachments::redact_copy,
    os::files,
};

/// The path and the bytes of each file in the part `name`, if that part is made of files.
pub(crate) fn inner(parts: &Parts, name: &str) -> Result<Vec<(String, Range<u64>)>> {
    let Some(packed) = Files::of(parts)?.filter(|_| name == FILES) else { return Ok(Vec::new()) };
    let paths = packed.manifest.changes.iter().map(|change| change.path.lossy().into_owned());
    Ok(paths.zip(packed.places).collect())
}

/// Replaces the secrets in the files and in their paths. False if a binary file keeps one.
pub(crate) fn redact(parts: &Parts, secrets: &Scanner) -> Result<bool> {
    let (Some(packed), mut is_clean) = (Files::of(parts)?, true) else { return Ok(true) };
    let paths = packed.manifest.changes.iter().map(|change| change.path.lossy().into_owned());
    let mut taken: HashSet<_> = paths.collect();
    packed.rewrite(|change, copy| {
        let count = redact_copy(secrets, copy)?;
        is_clean &= count.is_some();
        change.redacted += count.unwrap_or(0);
        let path = secrets.redact(&change.path.lossy());
        let is_renamed = path != change.path.lossy();
        if is_renamed {
            let numbered = (2..).map(|n| path.replacen(REDACTED, &format!("{REDACTED}-{n}"), 1));
            let mut names = [path.clone()].into_iter().chain(numbered.take(taken.len()));
            change.path = Name::Text(names.find(|it| taken.insert(it.clone())).unwrap_or_default());
        }
        // Under another name, a deletion would mean nothing.
        Ok(!(is_renamed && change.kind == Kind::Deleted))
    })?;
    Ok(is_clean)
}

/// Takes out the changes at the paths that `goes` names, and says whether there were any.
pub(crate) fn leave_out(parts: &Parts, goes: impl Fn(&str) -> bool) -> Result<bool> {
    let has_one = |it: &Files| it.manifest.changes.iter().any(|change| goes(&change.path.lossy()));
    let Some(packed) = Files::of(parts)?.filter(has_one) else { return Ok(false) };
    packed.rewrite(|change, _| Ok(!goes(&change.path.lossy()))).map(|()| true)
}

/// Whether a carried commit touches a path that is `wanted`.
pub(crate) fn has_committed(parts: &Parts, wanted: impl Fn(&str) -> bool) -> Result<bool> {
    Ok(Files::of(parts)?.is_some_and(|it| it.manifest.committed.iter().any(|it| wanted(it))))
}

struct Files<'a> {
    manifest: Manifest,
    /// Those of the manifest and of the files.
    paths: [&'a Path; 2],
    /// The bytes of each change.
    places: Vec<Range<u64>>,
}

impl<'a> Files<'a> {
    fn of(parts: &'a Parts) -> Result<Option<Self>> {
        let Some((listed, packed)) = find(parts, MANIFEST).zip(find(parts, FILES)) else {
            return Ok(None);
        };
        let (manifest, mut end) = (Manifest::read(listed)?, 0u64);
        let place = |change: &Change| {
            let bytes = end..end.saturating_add(change.size);
            end = bytes.end.saturating_add(u64::from(change.kind != Kind::Deleted));
            bytes
        };
        let places = manifest.changes.iter().map(place).collect();
        // Or else some bytes would leave unchecked.
        if end != packed.metadata().at(packed)?.len() {
            return Err(bad("its files are not those of its list; draft it again"));
        }
        Ok(Some(Self { manifest, paths: [listed, packed], places }))
    }

    /// Lets `keep` change each entry and a copy of its file, and packs those that it keeps.
    fn rewrite(mut self, mut keep: impl FnMut(&mut Change, &Path) -> Result<bool>) -> Result<()> {
        let [listed, packed] = self.paths;
        let (mut from, mut out) = (File::open(packed).at(packed)?, files::beside(packed)?);
        let copy = files::beside(packed)?.into_temp_path();
        for (mut change, place) in
            std::mem::take(&mut self.manifest.changes).into_iter().zip(self.places)
        {
            from.seek(SeekFrom::Start(place.start)).at(packed)?;
            io::copy(&mut (&from).take(change.size), &mut File::create(&copy).at(&copy)?)
                .at(packed)?;
            if !keep(&mut change, &copy)? {
                continue;
            }
            if change.kind != Kind::Deleted {
                change.size = io::copy(&mut File::open(&copy).at(&copy)?, &mut out).at(packed)?;
                out.write_all(b"\n").at(packed)?;
            }
            self.manifest.changes.push(change);
        }
        drop(from);
        files::keep(out, packed)?;
        files::write(listed, &serde_json::to_vec(&self.manifest)?)
    }
}
