//! Keeping other users out of files: by mode on Unix, and by access list on Windows.
//!
//! A node shares this with the relay, so that keys are kept in one way. It is no part of the API.

use std::{fs, io, path::Path};

pub use self::system::{is_shared, restrict};

/// The folders that making `path` would make, the innermost first. A power cut takes each away, with
/// all that is in it, until the folder above it has been synced.
pub fn missing(path: &Path) -> Vec<&Path> {
    path.ancestors().take_while(|it| !it.as_os_str().is_empty() && !it.exists()).collect()
}

/// Makes `path` and its parents, for the owner alone. One that is there is left as it is.
pub fn folder(path: &Path) -> io::Result<()> {
    if path.as_os_str().is_empty() || path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), folder)?;
    let builder = &mut fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(builder, 0o700);
    builder.recursive(true).create(path)?;
    // A private list that is inherited stays so, or a sandbox could not be let into a folder above.
    if cfg!(windows) && is_shared(path) {
        restrict(path);
    }
    Ok(())
}

#[cfg(unix)]
mod system {
    use std::{fs, os::unix::fs::PermissionsExt, path::Path};

    /// Whether other users have access to `path`.
    pub fn is_shared(path: &Path) -> bool {
        path.metadata().is_ok_and(|about| about.permissions().mode() & 0o077 != 0)
    }

    /// Takes that access away, where the file system can: FAT has no modes.
    pub fn restrict(path: &Path) {
        let private = |about: fs::Metadata| about.permissions().mode() & !0o077;
        let mode = path.metadata().map(private).map(fs::Permissions::from_mode);
        let _ = mode.and_then(|mode| fs::set_permissions(path, mode));
    }
}

#[cfg(windows)]
mod system {
    use std::{io, path::Path};

    use windows_permissions::{
        LocalBox, SecurityDescriptor,
        constants::{SeObjectType::SE_FILE_OBJECT, SecurityInformation as Part},
        utilities::current_process_sid,
        wrappers::{
            ConvertSecurityDescriptorToStringSecurityDescriptor, GetNamedSecurityInfo,
            SetNamedSecurityInfo,
        },
    };

    /// Whether anyone has access to `path` but its user, the system and the administrators.
    pub fn is_shared(path: &Path) -> bool {
        let lists = || {
            let theirs = GetNamedSecurityInfo(path, SE_FILE_OBJECT, Part::Dacl)?;
            io::Result::Ok((text(&theirs)?, text(&*private()?)?))
        };
        lists().is_ok_and(|(theirs, private)| super::allows_more(&theirs, &private))
    }

    /// Takes that access away, also to all in a folder, and stops the folders above from giving it
    /// again. FAT has no access lists, and a server may keep them to itself.
    pub fn restrict(path: &Path) {
        let parts = Part::Dacl | Part::ProtectedDacl;
        let _ = private().and_then(|list| {
            SetNamedSecurityInfo(path, SE_FILE_OBJECT, parts, None, None, list.dacl(), None)
        });
    }

    /// As Windows sets it on a user's profile.
    fn private() -> io::Result<LocalBox<SecurityDescriptor>> {
        let user = current_process_sid()?.to_string();
        format!("D:P(A;OICI;FA;;;{user})(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)").parse()
    }

    /// As text, because the crate panics on the entries of a file that has no list.
    fn text(list: &SecurityDescriptor) -> io::Result<String> {
        let text = ConvertSecurityDescriptorToStringSecurityDescriptor(list, Part::Dacl)?;
        Ok(text.to_string_lossy().into())
    }
}

/// Whether the access `list` lets in anyone whom `private` does not. Both are in SDDL, where an
/// entry is `(type;flags;rights;;;trustee)`.
#[cfg(any(windows, test))]
fn allows_more(list: &str, private: &str) -> bool {
    fn allowed(list: &str) -> impl Iterator<Item = &str> {
        let entries =
            list.split(['(', ')']).filter(|it| it.starts_with("A;") || it.starts_with("XA;"));
        entries.filter_map(|entry| entry.split(';').nth(5))
    }
    // `CO` and `OW` stand for the file's owner.
    let is_other = |who| !["CO", "OW"].contains(&who) && allowed(private).all(|ours| ours != who);
    !list.starts_with("D:") || list.contains("NO_ACCESS_CONTROL") || allowed(list).any(is_other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_access_list_is_shared_if_it_allows_anyone_else() {
        let private = "D:P(A;OICI;FA;;;S-1-5-21-1-1001)(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)";
        for (list, is_shared) in [
            ("D:AI(A;ID;FA;;;SY)(A;ID;FA;;;BA)(A;ID;FA;;;S-1-5-21-1-1001)", false),
            ("D:(D;;FA;;;WD)(A;OICIIO;GA;;;CO)", false),
            ("D:AI(A;ID;FA;;;SY)(A;ID;0x1200a9;;;BU)", true),
            ("D:(A;;FR;;;S-1-5-21-1-10011)", true),
            ("D:NO_ACCESS_CONTROL", true),
            ("", true),
        ] {
            assert_eq!(allows_more(list, private), is_shared, "{list}");
        }
    }

    fn open_to_all() -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        let open = folder.path();
        #[cfg(unix)]
        fs::set_permissions(open, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
        #[cfg(windows)]
        {
            use windows_permissions::{
                LocalBox, SecurityDescriptor,
                constants::{SeObjectType::SE_FILE_OBJECT, SecurityInformation as Part},
                wrappers::SetNamedSecurityInfo,
            };
            let all: LocalBox<SecurityDescriptor> = "D:(A;OICI;FA;;;WD)".parse().unwrap();
            SetNamedSecurityInfo(open, SE_FILE_OBJECT, Part::Dacl, None, None, all.dacl(), None)
                .unwrap();
        }
        assert!(is_shared(open));
        folder
    }

    #[test]
    fn access_is_taken_away() {
        let open = open_to_all();
        restrict(open.path());
        assert!(!is_shared(open.path()));
    }

    /// Wine fails this: it cannot stop a folder from inheriting.
    #[test]
    fn a_new_folder_is_private_inside_one_that_is_open_to_all() {
        let open = open_to_all();
        let made = ["node/keys", "node"].map(|name| open.path().join(name));
        folder(&made[0]).unwrap();
        assert!(is_shared(open.path()) && !made.iter().any(|path| is_shared(path)));
    }
}
