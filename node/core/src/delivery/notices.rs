//! What happened while nobody looked, kept until a command has said it.

use extend::ext;

use crate::{
    error::{Result, Warning},
    store::Db,
};

/// Anyone can cause some of them.
const MAX_NOTICES: usize = 20;

#[ext(pub(crate), name = Notices)]
impl Db<'_> {
    fn notify(&self, warning: Warning) -> Result<()> {
        self.run("INSERT OR IGNORE INTO notices VALUES (?)", [self.words(warning)])?;
        let oldest = "DELETE FROM notices WHERE rowid IN (SELECT rowid FROM notices ORDER BY rowid DESC LIMIT -1 OFFSET ?)";
        self.run(oldest, [MAX_NOTICES]).map(drop)
    }

    /// Hands them to a caller that will show them.
    fn take_notices(&self) -> Result<Vec<Warning>> {
        let sql = "DELETE FROM notices WHERE rowid > 0 RETURNING text";
        self.all(sql, [], |row| row.get(0).map(Warning::Note))
    }
}
