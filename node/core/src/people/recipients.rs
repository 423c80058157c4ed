//! Whom some text names: one address, or several.

use hnode_keys::Address;
use hnode_protocol::{Host, Who, trust::Standing};

use super::{ListedNames, Names, People};
use crate::{
    delivery::{Gate, Peers, Pick, Relays, relay_error},
    error::{DeliveryError, PeopleError, Result},
    os::blocking::Blocking,
    store::Db,
    trust::Standings,
};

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

    /// The address that a decision about trust is for. A mailbox name is too short for that.
    pub fn full_address(&self, who: &str) -> Result<Address> {
        let who = self.saved_as(who)?;
        Ok(who.address().ok_or(PeopleError::ShortAddress(who))?)
    }

    /// What `who` says, or if it is a name, what that was saved for or is listed as.
    pub(crate) fn saved_as(&self, who: &str) -> Result<Who> {
        match who.parse()? {
            name @ Who::Name(_) => self.store.read(|db| match db.named(&name)? {
                Some(saved) => Ok(saved),
                None => match db.one_listed_as(&name.to_string())? {
                    Some(listed) => Ok(listed.into()),
                    None => db.unknown(name),
                },
            }),
            who => Ok(who),
        }
    }

    /// The relay that `who` names, if this node has never used it or been told of it.
    pub fn new_relay(&self, who: &str) -> Result<Option<Host>> {
        let (Who::Address(_, Some(host)) | Who::Mailbox(_, host)) = who.parse()? else {
            return Ok(None);
        };
        Ok((!self.store.read(|db| db.knows_relay(&host))?).then_some(host))
    }

    /// The bare address or mail address that `who` stands for. A relay given with it is saved.
    pub async fn resolve(&self, who: &str) -> Result<Who> {
        let who: Who = who.parse()?;
        let typed = who.clone();
        let saved = self.store.blocking(move |store| {
            // A mailbox's name goes to its relay, and a host's to whoever looks it up.
            if let Who::Mailbox(..) | Who::Address(_, Some(_)) = typed {
                Gate::new(store, &[])?.pass_text("the recipient", &typed.to_string())?;
            }
            store.read(|db| db.named(&typed))
        });
        let saved = saved.await?;
        let (address, relay) = match (who.clone(), saved) {
            (Who::Name(_), Some(saved)) => return Ok(saved),
            (Who::Name(name), None) => {
                self.refresh(&[&name]).await?;
                return self.blocking(move |people| people.saved_as(&name)).await;
            }
            (Who::Email(_) | Who::Address(_, None), _) => return Ok(who),
            (Who::Address(address, Some(relay)), _)
            | (Who::Mailbox(_, relay), Some(Who::Address(address, _))) => (address, relay),
            (Who::Mailbox(name, relay), _) => {
                let card = self.courier.connect(&relay).await?.named(name).await;
                let Some(card) = card.map_err(|error| relay_error(&relay, error))? else {
                    return Err(DeliveryError::NoMailboxNamed { relay, name }.into());
                };
                // Pinned, so that the relay cannot later give the name to someone else.
                let address = card.address;
                self.store
                    .write_async(move |db| db.learn(&card).and(db.set_name(&who, &address.into())))
                    .await?;
                (address, relay)
            }
        };
        let save = move |db: &Db| match db.standing(address)? {
            // Whatever was meant for it is about to be refused.
            Standing::Blocked => Ok(()),
            _ => db.set_routes(address, Some(&relay), None),
        };
        self.store.write_async(save).await?;
        Ok(address.into())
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
