//! The idle sessions that wait to be woken. Each has at most one waiter: the process that may wake it.

use extend::ext;

use crate::{error::Result, store::Db};

#[ext(pub(crate), name = Sleepers)]
impl Db<'_> {
    /// How often `session` was woken since its user last typed.
    fn wakes(&self, session: &str) -> Result<u32> {
        self.value("SELECT coalesce(max(wakes), 0) FROM sleepers WHERE session = ?", [session])
    }

    /// Puts `waiter` in the place of any earlier one.
    fn set_waiter(&self, session: &str, waiter: u32) -> Result<()> {
        let sql = "INSERT INTO sleepers (session, waiter) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET waiter = ?2";
        self.run(sql, (session, waiter)).map(drop)
    }

    fn waiter(&self, session: &str) -> Result<Option<u32>> {
        self.value("SELECT max(waiter) FROM sleepers WHERE session = ?", [session])
    }

    fn dismiss_waiter(&self, session: &str) -> Result<()> {
        self.run("UPDATE sleepers SET waiter = NULL WHERE session = ?", [session]).map(drop)
    }

    /// Whether `session` has waited since its user last typed.
    fn is_sleeper(&self, session: &str) -> Result<bool> {
        self.value("SELECT EXISTS (SELECT 1 FROM sleepers WHERE session = ?)", [session])
    }

    /// Dismisses its waiter, and counts its wake-ups anew.
    fn forget_sleeper(&self, session: &str) -> Result<()> {
        self.run("DELETE FROM sleepers WHERE session = ?", [session]).map(drop)
    }

    /// Counts a wake-up, which ends the wait, and returns how many there have been.
    fn count_wake(&self, session: &str) -> Result<u32> {
        let sql = "UPDATE sleepers SET waiter = NULL, wakes = wakes + 1 WHERE session = ? RETURNING wakes";
        self.value(sql, [session])
    }
}
