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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_the_oldest_notice_makes_way() {
        let home = tempfile::tempdir().unwrap();
        let store = crate::store::for_test(home.path()).0;
        for (count, has_first) in [(MAX_NOTICES, true), (MAX_NOTICES + 1, false)] {
            let kept = store.write(|db| {
                (0..count).try_for_each(|it| db.notify(Warning::Note(format!("<{it}>"))))?;
                db.take_notices()
            });
            let kept = kept.unwrap();
            assert_eq!((kept.len(), format!("{kept:?}").contains("<0>")), (MAX_NOTICES, has_first));
        }
    }
}
