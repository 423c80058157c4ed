//! Which handoffs a listing holds, and in which order.

use extend::ext;

use super::{
    handoffs::{Handoff, Side, handoff},
    search::matching,
    waiting::{OFFERED, Waits},
};
use crate::{
    error::Result,
    listing::Listing,
    store::{Db, Text},
};

/// What to list.
#[derive(Debug, Clone)]
pub struct Query {
    pub side: Side,
    /// Only those that have all of these words.
    pub search: Option<String>,
    /// Only those that wait for the owner, from both sides.
    pub waiting: bool,
    /// Those with news come first, so that whoever has waited for news is shown it.
    pub news_first: bool,
    /// 0 means all.
    pub limit: usize,
    pub offset: usize,
}

impl Query {
    /// One page of a side.
    pub fn page(side: Side, limit: usize, offset: usize) -> Self {
        Self { side, search: None, waiting: false, news_first: false, limit, offset }
    }
}

#[ext(pub(crate), name = Listings)]
impl Db<'_> {
    /// The page that `query` asks for, newest first.
    fn handoffs(&self, query: &Query) -> Result<Listing<Handoff>> {
        let (side, limit) = (query.side.filter(), Some(query.limit).filter(|limit| *limit > 0));
        let numbers =
            |rows: &str| self.all(&format!("SELECT seq FROM {rows}"), [], |row| row.get(0));
        let mut news: Vec<u64> = match query.news_first {
            true => {
                numbers(&format!("handoffs INDEXED BY fresh WHERE fresh AND {side} ORDER BY seq"))?
            }
            false => Vec::new(),
        };
        let (mut rest, mut total): (Vec<u64>, _) = (Vec::new(), None);
        if query.waiting {
            rest = numbers(&format!("handoffs INDEXED BY offered WHERE {OFFERED}"))?;
            for (handoff, ..) in self.waiting_in_threads()? {
                rest.push(self.value("SELECT seq FROM handoffs WHERE id = ?", [Text(handoff.id)])?);
            }
            rest.sort_unstable();
            rest.dedup();
        } else if query.search.is_some() {
            rest.extend(numbers(&format!("handoffs WHERE {side} ORDER BY seq"))?);
        } else {
            // A plain listing needs none of the numbers beyond its page.
            let enough =
                limit.and_then(|limit| i64::try_from(limit.checked_add(query.offset)?).ok());
            let sql = format!("SELECT seq FROM handoffs WHERE {side} ORDER BY seq DESC LIMIT ?");
            rest.extend(
                self.all(&sql, [enough.unwrap_or(-1)], |row| row.get::<_, u64>(0))?.iter().rev(),
            );
            total = Some(self.value(&format!("SELECT count(*) FROM handoffs WHERE {side}"), [])?);
        }
        if let Some(words) = &query.search {
            let found = matching(self, words)?;
            rest.retain(|seq| found.binary_search(seq).is_ok());
        }
        news.retain(|seq| total.is_some() || rest.binary_search(seq).is_ok());
        let others = rest.iter().filter(|seq| news.binary_search(seq).is_err());
        let page = others.chain(&news).rev().skip(query.offset).take(limit.unwrap_or(usize::MAX));
        let read =
            |seq| self.one("SELECT * FROM handoffs WHERE seq = ?", [seq], handoff).transpose();
        let items = page.filter_map(read).collect::<Result<_>>()?;
        Ok(Listing::new(items, total.unwrap_or(rest.len())))
    }
}
