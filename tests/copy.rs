//! Copying a node's folder, as a person does who moves to another disk or restores an old copy.

use std::{fs, path::Path};

/// Makes `to` a copy of the folder `from`, with the dates of its files.
pub fn copy_folder(from: &Path, to: &Path) {
    let _ = fs::remove_dir_all(to);
    fs::create_dir(to).unwrap();
    fs::set_permissions(to, from.metadata().unwrap().permissions()).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let (about, to) = (entry.metadata().unwrap(), to.join(entry.file_name()));
        if about.is_dir() {
            copy_folder(&entry.path(), &to);
        } else {
            fs::copy(entry.path(), &to).unwrap();
            let copy = fs::File::options().write(true).open(to).unwrap();
            copy.set_modified(about.modified().unwrap()).unwrap();
        }
    }
}
