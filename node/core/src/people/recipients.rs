//! Whom some text names, where it may name several.

use hnode_protocol::Who;

use super::{ListedNames, Names, People};
use crate::{delivery::Pick, error::Result};

impl People {
    /// The bare addresses and mail addresses that `who` stands for, each once and at least one. It is
    /// a recipient, a person with several machines, `team:NAME`, or a list of those such as `A,B`.
    /// A saved name outranks them all.
    pub async fn recipients(&self, who: &str) -> Result<Vec<Who>> {
        let whole = who.parse::<Who>().ok();
        let is_saved = self.store.read_async(move |db| match &whole {
            Some(name @ Who::Name(_)) => Ok(db.named(name)?.is_some()),
            _ => Ok(false),
        });
        let listed: Vec<_> = who.split(',').filter(|each| !each.trim().is_empty()).collect();
        // A pasted `Last, First <name@example.com>` has a comma too.
        let is_one = listed.len() < 2 || who.matches('<').count() == 1 && !listed[0].contains('@');
        let listed = if is_one || is_saved.await? { vec![who] } else { listed };
        self.refresh(&listed).await?;
        let mut all = Vec::new();
        for each in listed {
            let typed = each.parse()?;
            let machines = self.store.read_async(move |db| match &typed {
                Who::Name(name) if db.named(&typed)?.is_none() => match db.listed_as(name)? {
                    none if none.is_empty() => db.unknown(typed),
                    machines => Ok(Some(machines.iter().map(|it| it.address.into()).collect())),
                },
                _ => Ok(None),
            });
            let found: Vec<Who> = match machines.await? {
                Some(machines) => machines,
                None => vec![self.resolve(each).await?],
            };
            for one in found {
                if !all.contains(&one) {
                    all.push(one);
                }
            }
        }
        Ok(all)
    }

    /// Reads the mail if any of `typed` may be a roster's name, so that it means what it does now.
    pub(super) async fn refresh(&self, typed: &[&str]) -> Result<()> {
        let names = typed.iter().filter_map(|it| it.parse().ok());
        let names: Vec<_> = names.filter(|it| matches!(it, Who::Name(_))).collect();
        let is_needed = self.store.read_async(move |db| {
            let saved = names.iter().map(|name| db.named(name)).collect::<Result<Vec<_>>>()?;
            Ok(saved.contains(&None) && db.value("SELECT EXISTS (SELECT 1 FROM rosters)", [])?)
        });
        if is_needed.await? { self.courier.sync(Pick::Due).await.map(drop) } else { Ok(()) }
    }
}
