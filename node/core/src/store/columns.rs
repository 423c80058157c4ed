//! Typed columns, and ids that are typed in part.

use std::str::FromStr;

use rusqlite::{
    Row, ToSql,
    types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    error::{Error, Noun, Result},
    text,
};

/// A column that holds a value as its text.
pub(crate) struct Text<T>(pub T);

/// A column that holds a value as JSON.
pub(crate) struct Json<T>(pub T);

/// Reads typed columns by name.
pub(crate) trait Columns {
    fn text<T: FromStr>(&self, column: &str) -> rusqlite::Result<T>;
    fn optional<T: FromStr>(&self, column: &str) -> rusqlite::Result<Option<T>>;
    fn json<T: DeserializeOwned>(&self, column: &str) -> rusqlite::Result<T>;
}

/// The one of `matches` that the short id `typed` stands for.
pub(crate) fn unique<T>(what: Noun, typed: &str, matches: Vec<T>) -> Result<T> {
    match <[T; 1]>::try_from(matches) {
        Ok([only]) => Ok(only),
        Err(none) if none.is_empty() => Err(Error::NoSuch(what, text::line(typed))),
        Err(_) => Err(Error::Ambiguous(what, text::line(typed))),
    }
}

/// The bounds of the hex ids that start with `typed`.
pub(crate) fn id_range(typed: &str) -> [String; 2] {
    let typed = typed.trim().to_lowercase();
    let end = if typed.is_empty() { String::new() } else { format!("{typed}g") };
    [typed, end]
}

impl<T: ToString> ToSql for Text<T> {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        self.0.to_string().to_sql(to)
    }
}

impl<T: FromStr> FromSql for Text<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map(Self).map_err(|_| FromSqlError::InvalidType)
    }
}

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        let json = serde_json::to_string(&self.0);
        json.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?.to_sql(to)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

impl Columns for Row<'_> {
    fn text<T: FromStr>(&self, column: &str) -> rusqlite::Result<T> {
        self.get(column).map(|Text(value)| value)
    }

    fn optional<T: FromStr>(&self, column: &str) -> rusqlite::Result<Option<T>> {
        self.get(column).map(|value: Option<Text<T>>| value.map(|Text(value)| value))
    }

    fn json<T: DeserializeOwned>(&self, column: &str) -> rusqlite::Result<T> {
        self.get(column).map(|Json(value)| value)
    }
}
