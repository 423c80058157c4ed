//! Cutting lists and long texts into pages.

use std::ops::Range;

use askama::Template;
use hnode_core::{Listing, error::Result};
use serde::Deserialize;

use super::wording::Wording;

/// Rows on a page of a list.
const ROWS: usize = 50;
/// Text on a page. Much more, and a browser is slow to lay it out.
const MAX_BYTES: usize = 256 << 10;

/// Which page is asked for, counted from 1.
#[derive(Deserialize)]
pub(super) struct Asked {
    pub page: Option<usize>,
}

/// One page of several, and the links to the others.
#[derive(Template)]
#[template(path = "pager.html")]
pub(super) struct Pager {
    /// A page's link, up to its number.
    link: String,
    /// What follows the number.
    pub fragment: &'static str,
    noun: &'static str,
    /// Counted from 1.
    pub page: usize,
    pub pages: usize,
    /// The items on this page.
    pub range: Range<usize>,
    pub total: usize,
}

/// The index of each page's first item, in a text whose items differ in size.
pub(super) struct Cuts {
    starts: Vec<usize>,
    total: usize,
}

impl Pager {
    /// One page of what `list` gives for a limit and an offset. A page past the end is the last.
    pub fn rows<T>(
        link: &str,
        page: Option<usize>,
        list: impl Fn(usize, usize) -> Result<Listing<T>>,
    ) -> Result<(Vec<T>, Self)> {
        let asked = page.unwrap_or(1).clamp(1, usize::MAX / (4 * ROWS));
        let Listing { items, total, .. } = list(ROWS, (asked - 1) * ROWS)?;
        let pages = total.div_ceil(ROWS).max(1);
        let page = asked.min(pages);
        let start = (page - 1) * ROWS;
        let items = if page == asked { items } else { list(ROWS, start)?.items };
        let (link, range) = (link.into(), start..start + items.len());
        Ok((items, Self { link, fragment: "", noun: "", page, pages, range, total }))
    }

    /// [`Pager::rows`], for a list that can give only its newest so many.
    pub fn newest<T>(
        link: &str,
        page: Option<usize>,
        list: impl Fn(usize) -> Result<Listing<T>>,
    ) -> Result<(Vec<T>, Self)> {
        Self::rows(link, page, |limit, offset| {
            let Listing { items, total, .. } = list(offset + limit)?;
            Ok(Listing::new(items.into_iter().skip(offset).take(limit).collect(), total))
        })
    }

    /// Gives its landmark a name of its own, where a page has several.
    pub fn of(self, noun: &'static str) -> Self {
        Self { noun, ..self }
    }

    fn href(&self, page: impl ToString) -> String {
        format!("{}{}{}", self.link, page.to_string(), self.fragment)
    }

    fn extent(&self) -> String {
        let [first, last, total] =
            [self.range.start + 1, self.range.end, self.total].map(|n| n.wording());
        format!("{} {first}–{last} of {total}", self.noun)
    }
}

impl Cuts {
    /// Pages of at most `most` items and [`MAX_BYTES`]. A larger item has a page to itself.
    pub fn new(sizes: impl IntoIterator<Item = usize>, most: usize) -> Self {
        let (mut cuts, mut held, mut bytes) = (Self { starts: vec![0], total: 0 }, 0, 0);
        for size in sizes {
            if held == most || (held > 0 && bytes + size > MAX_BYTES) {
                cuts.starts.push(cuts.total);
                (held, bytes) = (0, 0);
            }
            (held, bytes, cuts.total) = (held + 1, bytes + size, cuts.total + 1);
        }
        cuts
    }

    /// The page that the item `index` is on.
    pub fn page_of(&self, index: usize) -> usize {
        self.starts.partition_point(|start| *start <= index)
    }

    pub fn pager(&self, link: String, noun: &'static str, page: Option<usize>) -> Pager {
        let (pages, total) = (self.starts.len(), self.total);
        let page = page.unwrap_or(1).clamp(1, pages);
        let range = self.starts[page - 1]..self.starts.get(page).copied().unwrap_or(total);
        Pager { link, fragment: "", noun, page, pages, range, total }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_ends_at_its_count_or_its_size() {
        let cuts = Cuts::new([1, 1, 1, MAX_BYTES - 1, 1, MAX_BYTES, MAX_BYTES + 1, 0], 2);
        assert_eq!(cuts.starts, [0, 2, 4, 5, 6, 7]);
        assert_eq!([0, 1, 2, 7].map(|index| cuts.page_of(index)), [1, 1, 2, 6]);
        let range = |page| cuts.pager(String::new(), "", page).range;
        assert_eq!([None, Some(0), Some(2), Some(99)].map(range), [0..2, 0..2, 2..4, 7..8]);
    }
}
