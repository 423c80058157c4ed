//! `contact` and `trust`.

use clap::Subcommand;
use hnode_core::{
    Listing, Node,
    os::{command_line, quote},
    people::{Person, TrustRequest},
    text,
};
use hnode_protocol::{Host, trust::Standing};
use serde_json::json;

use super::{Context, Limit, Report, Wait};
use crate::Result;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Save a name for an address, or list the saved names. A name gives no trust
    #[command(after_help = "Example:\n  hnode contact reviewer 0x…@relay.example.com:7400")]
    Contact {
        /// The name to save
        name: Option<String>,
        /// A Reach (address@relay), an address, a mailbox name or an email address
        who: Option<String>,
        /// Where that node's `serve` listens
        #[arg(long, value_name = "HOST:PORT", requires = "who")]
        direct: Option<Host>,
        /// Forget the name
        #[arg(long, requires = "name", conflicts_with = "who")]
        remove: bool,
        #[command(flatten)]
        limit: Limit,
    },
    /// Decide who may send you work
    #[command(subcommand, after_help = "Example:\n  hnode trust add 0x…")]
    Trust(Trust),
}

#[derive(Subcommand)]
pub(super) enum Trust {
    /// Make an address a contact: its handoffs reach your inbox, and it can call your agent
    #[command(after_help = "Example:\n  hnode trust add 0x…")]
    Add {
        /// A full address, or a name saved for one
        #[arg(required_unless_present = "team")]
        who: Option<String>,
        /// Make contacts of this team's present members, after listing them and asking
        #[arg(long, value_name = "NAME", conflicts_with_all = ["who", "owner"])]
        team: Option<String>,
        /// Do not ask
        #[arg(long, requires = "team")]
        yes: bool,
        /// Refuse unless the address's card proves that this wallet or Nostr key owns it
        #[arg(long, value_name = "WALLET|NPUB")]
        owner: Option<String>,
    },
    /// Make an address a stranger, whose handoffs are held, or turn its request down
    #[command(after_help = "Example:\n  hnode trust remove reviewer")]
    Remove {
        /// A full address, or a name saved for one
        who: String,
    },
    /// Drop all that an address sends, and hide what it has sent
    #[command(after_help = "Example:\n  hnode trust block 0x…")]
    Block {
        /// A full address, or a name saved for one
        who: String,
    },
    /// List contacts, guests and blocked addresses
    #[command(after_help = "Example:\n  hnode trust list")]
    List(Limit),
    /// List the strangers who have asked to send you work
    #[command(after_help = "Example:\n  hnode trust requests")]
    Requests(Limit),
    #[command(flatten)]
    Grants(super::grants::Command),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Report> {
        let node = context.node()?;
        let (name, who, direct, remove, limit) = match self {
            Self::Trust(command) => return command.run(context, &node),
            Self::Contact { name, who, direct, remove, limit } => {
                (name, who, direct, remove, limit.limit)
            }
        };
        let contacts = || node.people().contacts().map(|all| Listing::first(all, limit));
        match (name, who) {
            (Some(name), Some(who)) => {
                let (saved, before) = node.people().contact(&name, &who, direct).wait()?;
                let next = format!("hnode send {} \"<task>\"", quote(name.trim()));
                Ok(Report::new(&saved, format!("Saved {}.", describe(&saved)), next)?
                    .with("contacts", json!(contacts()?.items))
                    .note(before.map(|old| format!("this name stood for {old} until now"))))
            }
            (Some(name), None) if remove => {
                node.people().forget(&name)?;
                Report::new(
                    json!({ "contacts": contacts()?.items }),
                    format!("Forgot the name {name}."),
                    "hnode contact",
                )
            }
            (Some(_), None) => {
                Err(super::usage_error("contact", "give the address to save under this name"))
            }
            (None, _) => Report::listing(
                "contacts",
                &contacts()?,
                ["saved name", "saved names"],
                describe,
                "hnode contact <name> <address>",
            ),
        }
    }
}

impl Trust {
    fn run(self, context: &Context, node: &Node) -> Result<Report> {
        let (who, standing) = match self {
            Self::Grants(command) => return command.run(context, node),
            Self::Add { team: Some(team), yes, .. } => {
                return super::teams::trust(context, node, &team, yes);
            }
            Self::Add { who, owner, .. } => {
                let who = who.unwrap_or_default();
                if let Some(owner) = owner {
                    node.proofs()
                        .check(node.people().full_address(&who)?, owner.parse()?)
                        .wait()?;
                }
                (who, Standing::Contact)
            }
            Self::Remove { who } => (who, Standing::Stranger),
            Self::Block { who } => (who, Standing::Blocked),
            Self::List(Limit { limit }) => {
                let row = |peer: &Person| {
                    let grants = peer
                        .exec
                        .iter()
                        .map(|argv| format!("\n{:11}may run: {}", "", command_line(argv)));
                    format!("{:8} {}{}", peer.standing, peer.label(), grants.collect::<String>())
                };
                let peers = Listing::first(node.people().decided()?, limit);
                return Report::listing(
                    "peers",
                    &peers,
                    ["address with a standing", "addresses with a standing"],
                    row,
                    "hnode trust requests",
                );
            }
            Self::Requests(Limit { limit }) => {
                let warnings = node.mailboxes().sync().wait()?;
                let requests = Listing::first(node.people().requests()?, limit);
                let next = requests.items.first().map_or("hnode inbox".into(), |request| {
                    format!("hnode trust add {}", request.address)
                });
                let report =
                    Report::listing("requests", &requests, ["request", "requests"], request, next)?
                        .warn(warnings);
                return Ok(if requests.total == 0 {
                    report
                } else {
                    report.and("Check an address with its owner before you add it.")
                });
            }
        };
        let mut trusted = node.people().trust(&who, standing).wait()?;
        trusted.warnings.extend(node.mailboxes().notices().wait()?);
        let warnings = std::mem::take(&mut trusted.warnings);
        let mut text = format!(
            "{} is now {}{standing}.",
            trusted.address,
            if standing == Standing::Blocked { "" } else { "a " }
        );
        if trusted.admitted > 0 {
            text += &format!(" Moved to the inbox: {}.", trusted.admitted);
        }
        Ok(Report::new(
            &trusted,
            text,
            if standing == Standing::Contact { "hnode inbox" } else { "hnode trust list" },
        )?
        .warn(warnings))
    }
}

fn describe(person: &Person) -> String {
    let relay = person.relay.iter().map(|host| format!(", relay {host}"));
    let direct = person.direct.iter().map(|host| format!(", direct {host}"));
    person.label() + &relay.chain(direct).collect::<String>()
}

fn request(request: &TrustRequest) -> String {
    let claims = request
        .claims
        .as_ref()
        .map_or(String::new(), |name| format!("  calls itself {:?}", text::line(name)));
    format!("{}  {} held  {}{claims}", request.address, request.held, text::date(request.time))
}
