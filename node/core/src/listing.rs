//! One page of a long list.

use serde::Serialize;

/// One page of a listing, newest first.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Listing<T> {
    /// This page.
    pub items: Vec<T>,
    /// How many there are on all pages.
    pub total: usize,
}

impl<T> Listing<T> {
    /// A page that holds `items`, of `total` in all.
    pub fn new(items: Vec<T>, total: usize) -> Self {
        Self { items, total }
    }

    /// The first `limit` of `items`, or all of them if that is 0.
    pub fn first(mut items: Vec<T>, limit: usize) -> Self {
        let total = items.len();
        items.truncate(if limit == 0 { total } else { limit });
        Self { items, total }
    }
}

/// `limit` as SQL's `LIMIT` takes it, where 0 means all.
pub(crate) fn sql_limit(limit: usize) -> i64 {
    i64::try_from(limit).ok().filter(|&limit| limit > 0).unwrap_or(-1)
}
