//! Whom a draft is for: one recipient, or several of whom the first to accept takes it.

use hnode_keys::Address;
use hnode_protocol::{Who, offer::MAX_RECIPIENTS, trust::Standing};
use serde::Serialize;

use super::{
    Drafts,
    preview::Preview,
    rows::{Draft, DraftRows},
};
use crate::{
    delivery::Relays,
    error::{DeliveryError, HandoffError, Result},
    ledger::{Offers, Route},
    os::blocking::Blocking,
    people::{Names, People, Person},
    store::Db,
    text,
};

/// The columns of a cover's list of recipients.
const WIDTH: usize = 93;

/// What the text that names the recipients meant when it was looked up.
pub(in crate::handoffs) struct Audience {
    /// The one recipient. For several it is a name that holds the text.
    pub to: Who,
    /// The text, unless it is one address or one saved name. The draft follows what it means.
    pub typed: Option<String>,
    /// In order, and empty for one recipient.
    pub several: Vec<Address>,
}

/// One of several recipients in a preview.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Addressee {
    /// Who it is.
    #[serde(flatten)]
    pub person: Person,
    /// Whether this node has never sent a handoff to that address.
    pub new: bool,
}

impl From<Who> for Audience {
    fn from(to: Who) -> Self {
        Self { to, typed: None, several: Vec::new() }
    }
}

impl Audience {
    fn is_that_of(&self, draft: &Draft) -> bool {
        self.several == draft.several && (!self.several.is_empty() || self.to == draft.to)
    }
}

impl Drafts {
    /// Looks up `who`. This node is no recipient among several.
    pub(in crate::handoffs) async fn audience(&self, who: &str) -> Result<Audience> {
        let (who, me) = (who.trim(), self.store.address());
        if who.split(',').nth(MAX_RECIPIENTS).is_some() {
            return Err(HandoffError::TooManyRecipients.into());
        }
        let mut all = People::of(&self.courier).recipients(who).await?;
        if all.len() > 1 {
            all.retain(|each| *each != me);
        }
        if let [only] = &all[..] {
            // A saved name that comes to stand for another address does not take its drafts along.
            let is_fixed = match who.parse() {
                Ok(name @ Who::Name(_)) => {
                    self.store.read_async(move |db| db.named(&name)).await?.is_some()
                }
                other => other.is_ok(),
            };
            return Ok(Audience { typed: (!is_fixed).then(|| who.into()), ..only.clone().into() });
        } else if all.len() > MAX_RECIPIENTS {
            return Err(HandoffError::TooManyRecipients.into());
        }
        let address =
            |it: Who| it.address().ok_or_else(|| HandoffError::MailAmongSeveral(it.into()));
        let mut several = all.into_iter().map(address).collect::<Result<Vec<_>, _>>()?;
        several.sort();
        Ok(Audience { to: Who::Name(who.into()), typed: Some(who.into()), several })
    }

    /// The draft `id`, if `who` names those that it was made for.
    pub async fn made_for(&self, who: &str, id: &str) -> Result<Draft> {
        let id = id.to_owned();
        let draft = self.blocking(move |drafts| drafts.get(&id)).await?;
        let is_as_typed =
            draft.typed.as_ref().is_some_and(|it| it.to_lowercase() == who.trim().to_lowercase());
        if is_as_typed || self.audience(who).await?.is_that_of(&draft) {
            return Ok(draft);
        }
        let (draft, to) = (draft.id, draft.to.into());
        Err(HandoffError::WrongRecipient { draft, to, typed: who.into() }.into())
    }

    /// Fails if nothing could carry a message to `to`, or to any of `several`. No relay is asked about
    /// those: a copy that cannot leave waits, and holds up no other.
    pub(super) async fn check_route(&self, to: &Who, several: &[Address]) -> Result<()> {
        let (Some(&first), all) = (several.first(), several.to_vec()) else {
            return self.courier.check_route(to).await;
        };
        let has_route =
            move |db: &Db| Ok(db.home_relay()?.is_some() || Several::of(db, &all)?.route.is_some());
        match self.store.read_async(has_route).await? {
            true => Ok(()),
            false => Err(DeliveryError::NoRoute(first).into()),
        }
    }

    /// `draft`, for those whom its text means now. If they are others, its last preview is outdated.
    pub(super) async fn readdressed(&self, draft: Draft) -> Result<Draft> {
        let Some(typed) = draft.typed.as_ref().filter(|_| !draft.sent) else { return Ok(draft) };
        let meant = self.audience(typed).await?;
        if meant.is_that_of(&draft) {
            return Ok(draft);
        }
        let draft = Draft { to: meant.to, several: meant.several, ..draft };
        self.store.write_async(move |db| db.readdress(&draft).map(|()| draft)).await
    }
}

/// Those of several recipients that an offer goes to, and what there is to say about the others.
pub(super) struct Several {
    pub recipients: Vec<Addressee>,
    pub route: Option<Route>,
    pub warnings: Vec<String>,
}

impl Several {
    /// Leaves out whom we have blocked, so that one such member does not close a whole team.
    pub fn of(db: &Db, addresses: &[Address]) -> Result<Self> {
        let mut several = Self { recipients: Vec::new(), route: None, warnings: Vec::new() };
        let Some(first) = addresses.first() else { return Ok(several) };
        let has_relay = db.home_relay()?.is_some();
        for address in addresses {
            let person = db.person(&(*address).into())?;
            let label = person.short_label();
            if person.standing == Standing::Blocked {
                several.warnings.push(format!("{label} is left out, since you have blocked it"));
                continue;
            } else if person.direct.is_some() {
                several.route.get_or_insert(Route::Direct);
            } else if person.relay.is_some() || has_relay {
                several.route = Some(Route::Relay);
            } else {
                several
                    .warnings
                    .push(format!("no route to {label} is known, so its copy will wait"));
            }
            several.recipients.push(Addressee { new: !db.has_sent_to(*address)?, person });
        }
        if several.recipients.is_empty() {
            return Err(HandoffError::PeerBlocked(*first).into());
        }
        several
            .recipients
            .sort_by_cached_key(|it| (it.person.called().is_none(), it.person.label()));
        Ok(several)
    }
}

/// The addresses of `recipients`, in the order in which they are listed.
pub(super) fn addresses(recipients: &[Addressee]) -> Vec<Address> {
    recipients.iter().filter_map(|it| it.person.address.address()).collect()
}

/// What stands for the recipients in a listing: the text, if it is as short as a name.
pub(super) fn label(to: &Who, several: usize) -> Who {
    match to.to_string().parse() {
        _ if several == 0 => to.clone(),
        Ok(name @ Who::Name(_)) => name,
        _ => Who::Name(format!("{several} recipients")),
    }
}

impl Preview {
    /// The recipient, or how many they are, in one line.
    pub fn whom(&self) -> String {
        let (count, new) =
            (self.recipients.len(), self.recipients.iter().filter(|it| it.new).count());
        let all = format!("{count} recipients");
        let all = match label(&self.to.address, count).to_string() {
            _ if count == 0 => return self.to.short_label(),
            label if label == all => all,
            label => format!("{} ({all})", text::line(&label)),
        };
        if new == 0 { all } else { format!("{all}, {new} new") }
    }

    /// All recipients, as the lines of a cover. One that is new has a line, with its whole address.
    pub(super) fn listed(&self) -> String {
        if self.recipients.is_empty() {
            return self.to.label();
        }
        let (new, known): (Vec<_>, Vec<_>) = self.recipients.iter().partition(|it| it.new);
        let mut lines = Vec::<String>::new();
        for label in known.iter().map(|it| it.person.short_label()) {
            match lines.last_mut() {
                Some(line) if line.chars().count() + label.chars().count() < WIDTH => {
                    line.extend([", ", &label])
                }
                _ => lines.push(label),
            }
        }
        let mut listed = format!("{}; the first to accept takes it", self.whom());
        listed.extend(lines.iter().map(|line| format!("\n       {line}")));
        listed.extend(new.first().map(|_| "\nNew:   you have never sent to these:"));
        listed.extend(new.iter().map(|it| format!("\n       {}", it.person.label())));
        listed
    }
}
