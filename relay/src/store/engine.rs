//! The one trait that a database must fill to hold a relay's mailboxes.
//!
//! The rules are written once, in SQL that every engine understands. An engine brings its
//! schema, its locks and its way of waking other relays.

use std::borrow::Cow;

use hnode_protocol::MailboxName;

/// An address as it is stored.
pub(crate) type Key = [u8; 32];
pub(crate) type Result<T> = std::result::Result<T, StoreError>;

/// Why a store could not do as it was asked.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// There is no room to write.
    #[error("the store's disk is full")]
    Full,
    /// What was read cannot be what was written.
    #[error("the store is damaged: {0}")]
    Damaged(String),
    /// A newer release has written it.
    #[error("the store has format {0}, which needs a newer release of hnode")]
    Newer(i64),
    /// The setting names no database.
    #[error("the store's URL cannot be used: {0}")]
    Url(String),
    /// A copy would mix two relays' mailboxes.
    #[error("the store to copy into already holds mailboxes")]
    NotEmpty,
    /// Anything that may pass.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
}

/// One blocking connection to a database.
pub(crate) trait Engine: Send {
    /// Starts a transaction in which nobody else changes the mailboxes that have these names.
    /// Returns whether anybody else may have written since this connection's last transaction.
    fn begin(&mut self, mailboxes: &[MailboxName]) -> Result<bool>;

    /// Starts a transaction that reads one consistent state and writes nothing.
    fn snapshot(&mut self) -> Result<()>;

    /// Has the commit tell other relays that this mailbox has something new.
    fn announce(&mut self, mailbox: Key);

    /// Returns once the transaction is durable.
    fn commit(&mut self) -> Result<()>;

    /// Abandons the transaction, if there is one.
    fn rollback(&mut self);

    /// Runs `sql` once for each list of parameters, in order and in one round trip.
    fn each(&mut self, sql: &str, runs: &[Vec<Value>]) -> Result<Vec<Vec<Row>>>;

    /// Gives a little unused space back. Fails with [`StoreError::Full`] for as long as a disk
    /// that was full has too little room.
    fn tidy(&mut self) -> Result<()>;

    /// Looks for damage to the database's own structures.
    fn check(&mut self) -> Result<()>;
}

impl dyn Engine + '_ {
    pub fn rows(&mut self, sql: &str, values: Vec<Value>) -> Result<Vec<Row>> {
        Ok(self.each(sql, &[values])?.pop().unwrap_or_default())
    }

    pub fn row(&mut self, sql: &str, values: Vec<Value>) -> Result<Option<Row>> {
        Ok(self.rows(sql, values)?.pop())
    }
}

/// A parameter or a column.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Value<'a> {
    Null,
    Int(i64),
    Bytes(Cow<'a, [u8]>),
    Text(Cow<'a, str>),
}

/// A list of [`Value`]s.
macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$($crate::store::engine::Value::from($value)),*] };
}
pub(crate) use values;

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Value::Int(number)
    }
}

impl From<u64> for Value<'_> {
    fn from(number: u64) -> Self {
        Value::Int(number.try_into().unwrap_or(i64::MAX))
    }
}

impl From<bool> for Value<'_> {
    fn from(flag: bool) -> Self {
        Value::Int(flag.into())
    }
}

impl<'a> From<&'a [u8]> for Value<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Value::Bytes(bytes.into())
    }
}

impl<'a, const N: usize> From<&'a [u8; N]> for Value<'a> {
    fn from(bytes: &'a [u8; N]) -> Self {
        Value::Bytes(bytes[..].into())
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Value::Text(text.into())
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, T::into)
    }
}

/// One row of a result. A column that is null reads as zero or as empty.
#[derive(Debug)]
pub(crate) struct Row(pub Vec<Value<'static>>);

impl Row {
    pub fn int(&self, column: usize) -> i64 {
        if let Some(Value::Int(number)) = self.0.get(column) { *number } else { 0 }
    }

    pub fn count(&self, column: usize) -> u64 {
        self.int(column).try_into().unwrap_or(0)
    }

    pub fn flag(&self, column: usize) -> bool {
        self.int(column) != 0
    }

    pub fn bytes(&self, column: usize) -> &[u8] {
        match self.0.get(column) {
            Some(Value::Bytes(bytes)) => bytes,
            Some(Value::Text(text)) => text.as_bytes(),
            _ => &[],
        }
    }

    pub fn text(&self, column: usize) -> Option<&str> {
        if let Some(Value::Text(text)) = self.0.get(column) { Some(text) } else { None }
    }

    pub fn key(&self, column: usize) -> Result<Key> {
        let short = |_| StoreError::Damaged("a key or hash is not 32 bytes long".into());
        self.bytes(column).try_into().map_err(short)
    }
}
