//! Which handoffs a listing holds, and in which order.

use extend::ext;
use hnode_protocol::{Who, thread::Work};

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
    /// Those in whose thread something waits come first.
    pub waits_first: bool,
    /// Only those whose work stands so.
    pub work: Option<Work>,
    /// Only those that are from or for this party.
    pub peer: Option<Who>,
    /// 0 means all.
    pub limit: usize,
    pub offset: usize,
}

impl Query {
    /// One page of a side.
    pub fn page(side: Side, limit: usize, offset: usize) -> Self {
        Self {
            side,
            search: None,
            waiting: false,
            news_first: false,
            waits_first: false,
            work: None,
            peer: None,
            limit,
            offset,
        }
    }
}

#[ext(pub(crate), name = Listings)]
impl Db<'_> {
    /// The page that `query` asks for, newest first.
    fn handoffs(&self, query: &Query) -> Result<Listing<Handoff>> {
        let limit = Some(query.limit).filter(|limit| *limit > 0);
        // A condition is left out unless it is asked for, so that an index alone can do the rest.
        let kept = [
            query.side.filter(),
            if query.work.is_some() { "work = ?1" } else { "?1 IS NULL" },
            if query.peer.is_some() {
                "iif(outbound, recipient, sender) = ?2"
            } else {
                "?2 IS NULL"
            },
        ]
        .join(" AND ");
        let asked = || (query.work.map(Text), query.peer.as_ref().map(Text));
        let numbers = |index: &str, rest: &str| -> Result<Vec<u64>> {
            let sql = format!("SELECT seq FROM handoffs {index} WHERE {kept} {rest}");
            self.all(&sql, asked(), |row| row.get(0))
        };
        let in_threads = |kept: &str| -> Result<Vec<u64>> {
            let (sql, (work, peer)) =
                (format!("SELECT seq FROM handoffs WHERE {kept} AND id = ?3"), asked());
            let number = |(it, ..): (Handoff, _, _)| {
                self.one(&sql, (&work, &peer, Text(it.id)), |row| row.get(0)).transpose()
            };
            self.waiting_in_threads()?.into_iter().filter_map(number).collect()
        };
        let mut news = match query.news_first {
            true => numbers("INDEXED BY fresh", "AND fresh")?,
            false if query.waits_first => in_threads(&kept)?,
            false => Vec::new(),
        };
        news.sort_unstable();
        news.dedup();
        let (mut rest, mut total) = (Vec::new(), None);
        if query.waiting {
            let offered = format!("SELECT seq FROM handoffs INDEXED BY offered WHERE {OFFERED}");
            rest = self.all(&offered, [], |row| row.get(0))?;
            rest.extend(in_threads("?1 IS ?1 AND ?2 IS ?2")?);
            rest.sort_unstable();
            rest.dedup();
        } else if query.search.is_none() {
            // A plain listing needs none of the numbers beyond its page.
            let enough =
                limit.and_then(|limit| i64::try_from(limit.checked_add(query.offset)?).ok());
            rest = numbers("", &format!("ORDER BY seq DESC LIMIT {}", enough.unwrap_or(-1)))?;
            rest.reverse();
            total =
                Some(self.value(&format!("SELECT count(*) FROM handoffs WHERE {kept}"), asked())?);
        }
        if let Some(words) = &query.search {
            let mut found = matching(self, words)?;
            // The index holds just what is not hidden.
            if (query.side, query.work, &query.peer) != (Side::Any, None, &None) || query.waiting {
                let allowed = if query.waiting { rest } else { numbers("", "ORDER BY seq")? };
                found.retain(|seq| allowed.binary_search(seq).is_ok());
            }
            rest = found;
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
