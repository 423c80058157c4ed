//! Which handoffs a listing holds, and in which order.

use extend::ext;
use hnode_protocol::{Who, thread::Work};
use rusqlite::params_from_iter;

use super::{
    handoffs::{Handoff, Handoffs, Side, handoff},
    search::matching,
    waiting::{OFFERED, Waits},
};
use crate::{error::Result, listing::Listing, store::Db};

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
        let (filter, limit) = (Filter::of(self, query), Some(query.limit).filter(|it| *it > 0));
        let mut first = match (query.news_first, query.waits_first) {
            (true, _) => filter.numbers("INDEXED BY fresh", "AND fresh ORDER BY seq")?,
            (false, true) => filter.waiting_in_threads()?,
            (false, false) => Vec::new(),
        };
        let (rest, total) = match chosen(&filter, query)? {
            Some(all) => {
                first.retain(|seq| all.binary_search(seq).is_ok());
                let total = all.len();
                (all, total)
            }
            // A plain listing needs none of the numbers beyond its page.
            None => {
                let enough = limit.and_then(|limit| limit.checked_add(query.offset));
                (filter.newest(enough)?, filter.count()?)
            }
        };
        let others = rest.iter().filter(|seq| first.binary_search(seq).is_err());
        let page = others.chain(&first).rev().skip(query.offset).take(limit.unwrap_or(usize::MAX));
        let read =
            |seq| self.one("SELECT * FROM handoffs WHERE seq = ?", [seq], handoff).transpose();
        Ok(Listing::new(page.filter_map(read).collect::<Result<_>>()?, total))
    }
}

/// The numbers of all that `query` lists, if it searches or asks for what waits.
fn chosen(filter: &Filter, query: &Query) -> Result<Option<Vec<u64>>> {
    let waiting = query.waiting.then(|| all_waiting(filter.db)).transpose()?;
    let Some(words) = &query.search else { return Ok(waiting) };
    let allowed = match waiting {
        // The search's own index holds just what is not hidden.
        None if query.side == Side::Any && filter.values.is_empty() => None,
        None => Some(filter.numbers("", "ORDER BY seq")?),
        waiting => waiting,
    };
    let mut found = matching(filter.db, words)?;
    found.retain(|seq| allowed.as_ref().is_none_or(|it| it.binary_search(seq).is_ok()));
    Ok(Some(found))
}

/// The numbers of the open offers, and of the handoffs in whose thread something waits.
fn all_waiting(db: &Db) -> Result<Vec<u64>> {
    let mut all = Filter::new(db, OFFERED).numbers("INDEXED BY offered", "")?;
    all.extend(Filter::new(db, Side::Any.filter()).waiting_in_threads()?);
    all.sort_unstable();
    all.dedup();
    Ok(all)
}

/// A condition on handoffs. It gives them by their numbers, which are their `seq`, oldest first.
struct Filter<'a> {
    db: &'a Db<'a>,
    condition: String,
    /// Those of its parameters.
    values: Vec<String>,
    /// Whether the table `counts` has each column that it names.
    is_counted: bool,
}

impl<'a> Filter<'a> {
    fn new(db: &'a Db<'a>, condition: &str) -> Self {
        Self { db, condition: condition.into(), values: Vec::new(), is_counted: true }
    }

    /// It names only what `query` asks for, so that an index alone can answer.
    fn of(db: &'a Db<'a>, query: &Query) -> Self {
        let mut filter = Self::new(db, query.side.filter());
        if let Some(work) = query.work {
            filter.condition += " AND work = ?";
            filter.values.push(work.to_string());
        }
        if let Some(peer) = &query.peer {
            filter.condition += " AND iif(outbound, recipient, sender) = ?";
            filter.values.push(peer.to_string());
            filter.is_counted = false;
        }
        filter
    }

    /// With `index` before the condition, and `ending` after it.
    fn numbers(&self, index: &str, ending: &str) -> Result<Vec<u64>> {
        let sql = format!("SELECT seq FROM handoffs {index} WHERE {} {ending}", self.condition);
        self.db.all(&sql, params_from_iter(&self.values), |row| row.get(0))
    }

    /// The newest `count`, or all.
    fn newest(&self, count: Option<usize>) -> Result<Vec<u64>> {
        let limit = count.and_then(|count| i64::try_from(count).ok()).unwrap_or(-1);
        let mut numbers = self.numbers("", &format!("ORDER BY seq DESC LIMIT {limit}"))?;
        numbers.reverse();
        Ok(numbers)
    }

    fn count(&self) -> Result<usize> {
        let (condition, values) = (&self.condition, params_from_iter(&self.values));
        match self.is_counted {
            true => self.db.count_handoffs(condition, values),
            false => {
                self.db.value(&format!("SELECT count(*) FROM handoffs WHERE {condition}"), values)
            }
        }
    }

    /// Those in whose thread something waits.
    fn waiting_in_threads(&self) -> Result<Vec<u64>> {
        let sql = format!("SELECT seq FROM handoffs WHERE {} AND id = ?", self.condition);
        let mut numbers = Vec::new();
        for (handoff, ..) in self.db.waiting_in_threads()?.iter().rev() {
            let id = handoff.id.to_string();
            let values = params_from_iter(self.values.iter().chain([&id]));
            numbers.extend(self.db.one(&sql, values, |row| row.get::<_, u64>(0))?);
        }
        numbers.dedup();
        Ok(numbers)
    }
}
