//! `invite`, `join` and `proof`.

use std::{io, path::Path};

use hnode_core::{
    Listing, Node,
    error::{Error as Cause, TeamError},
    os::text_file,
    text,
    trust::Issued,
};
use hnode_keys::{Owner, Proof};
use hnode_protocol::{Host, invite::InviteError, limits::DAY, thread::Delivery};
use serde_json::json;

use super::{Context, Limit, Report, Wait};
use crate::{Error, Result};

/// A code or an event is far shorter.
const MAX_PASTED: u64 = 64 << 10;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Make an invite code. Its user becomes a guest, who can send you work but run nothing
    #[command(after_help = "Example:\n  hnode invite --uses 3 --expires 2d")]
    Invite {
        /// How many people may use it
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
        uses: u32,
        /// How long it lasts: a number with s, m, h or d
        #[arg(long, value_name = "TIME", default_value = "24h", value_parser = seconds)]
        expires: u64,
        /// Where the guest can dial this node's `serve`
        #[arg(long, value_name = "HOST:PORT")]
        direct: Option<Host>,
        /// List your invites
        #[arg(long, conflicts_with_all = ["uses", "expires", "direct", "revoke"])]
        list: bool,
        /// Revoke an invite, by its id or its code
        #[arg(long, value_name = "ID", conflicts_with_all = ["uses", "expires", "direct"])]
        revoke: Option<String>,
        #[command(flatten)]
        limit: Limit,
    },
    /// Use an invite code, a team code, or a code that links your machines
    #[command(after_help = "Examples:\n  hnode join hnode-invite-…\n  hnode join hnode-team-…")]
    Join {
        /// The code; - reads standard input
        #[arg(required = true)]
        code: Vec<String>,
    },
    /// Prove that this node is yours, with a wallet or a Nostr key
    #[command(after_help = "Example:\n  hnode proof\n  hnode proof --wallet 0x… --owner 0x…")]
    Proof {
        /// The wallet's `personal_sign` signature of the statement
        #[arg(long, value_name = "SIGNATURE", group = "change")]
        wallet: Option<String>,
        /// A signed event whose content is the statement: JSON, a file, or - for stdin
        #[arg(long, value_name = "EVENT", group = "change")]
        nostr: Option<String>,
        /// Refuse the proof unless this wallet or key made it
        #[arg(long, value_name = "WALLET|NPUB", requires = "change")]
        owner: Option<String>,
        /// Take all proofs off your card, which is this node's signed public record
        #[arg(long, group = "change")]
        remove: bool,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Report> {
        let node = context.node()?;
        match self {
            Self::Invite { list: true, limit, .. } => {
                let warnings = node.mailboxes().sync().wait()?;
                let invites = Listing::first(node.invites().list()?, limit.limit);
                Ok(Report::listing(
                    "invites",
                    &invites,
                    ["invite", "invites"],
                    row,
                    "hnode invite",
                )?
                .warn(warnings))
            }
            Self::Invite { revoke: Some(which), .. } => {
                let (invite, warnings) = node.invites().revoke(&which).wait()?;
                Ok(Report::new(&invite, row(&invite), "hnode trust list")?.warn(warnings))
            }
            Self::Invite { uses, expires, direct, .. } => {
                let (invite, warnings) = node.invites().create(uses, expires, direct).wait()?;
                let (code, until) = (invite.encode(), text::date(invite.expires));
                let fields = json!({ "code": code, "id": invite.secret.id(), "uses": uses, "expires": invite.expires });
                let people = if uses == 1 { "one guest".into() } else { format!("{uses} guests") };
                let text = format!(
                    "This admits {people} until {until}. Pass it on privately:\n  hnode join {code}"
                );
                Ok(Report::new(fields, text, "hnode invite --list")?.warn(warnings))
            }
            Self::Join { code } => {
                let code = pasted(code.concat())?;
                match code.parse() {
                    Ok(code) => return super::devices::join(context, &node, code),
                    Err(InviteError::Prefix) => {}
                    Err(_) => return Err(Cause::from(TeamError::DamagedCode).into()),
                }
                let mut joined = node.invites().join(&code).wait()?;
                let (address, warnings) = (joined.address, std::mem::take(&mut joined.warnings));
                let text = match joined.delivery {
                    Delivery::Queued => {
                        format!("The invite waits in your outbox until {address} can be reached.")
                    }
                    Delivery::Stored => format!(
                        "You become a guest of {address} when it next reads its mail, if the invite still holds."
                    ),
                    _ => format!("{address} has let you in."),
                };
                let report = Report::new(&joined, text, format!("hnode contact <name> {address}"))?;
                Ok(report.warn(warnings).kept(joined.delivery == Delivery::Queued))
            }
            Self::Proof { wallet, nostr, owner, remove } => {
                let proof = match (wallet, nostr) {
                    (Some(signature), _) => {
                        Some(Proof::from_wallet(node.address(), &pasted(signature)?)?)
                    }
                    (_, Some(event)) => {
                        Some(Proof::from_nostr(node.address(), &event_text(event)?)?)
                    }
                    _ => None,
                };
                prove(&node, proof, owner.map(|owner| owner.parse()).transpose()?, remove)
            }
        }
    }
}

fn prove(node: &Node, proof: Option<Proof>, meant: Option<Owner>, remove: bool) -> Result<Report> {
    let (statement, owner) = (Proof::statement(node.address()), proof.as_ref().map(Proof::owner));
    if let Some(meant) = meant.filter(|meant| Some(*meant) != owner) {
        return Err(Error::new(
            "bad_proof",
            format!("this is not a signature of the statement by {meant}"),
        )
        .next("hnode proof"));
    }
    let warnings =
        if proof.is_some() || remove { node.proofs().set(proof).wait()? } else { Vec::new() };
    let owners = node.proofs().owners()?;
    let mut text: String =
        owners.iter().map(|owner| format!("Your card proves the owner {owner}.\n")).collect();
    let next = match (owner, meant) {
        (Some(Owner::Wallet(_)), None) => {
            text += "If that is not your wallet, it signed some other text.";
            "hnode id"
        }
        (Some(_), _) => "hnode id",
        (None, _) => {
            text += &format!(
                "Sign exactly this with a wallet, or as the content of a Nostr event:\n{statement}"
            );
            "hnode proof --wallet <signature>"
        }
    };
    let fields = json!({ "statement": statement, "owner": owner.or(owners.last().copied()), "owners": owners });
    Ok(Report::new(fields, text, next)?.warn(warnings))
}

fn pasted(argument: String) -> Result<String> {
    if argument == "-" { Ok(text_file::read_from(io::stdin(), MAX_PASTED)?) } else { Ok(argument) }
}

fn event_text(argument: String) -> Result<String> {
    let is_file = argument != "-" && !argument.contains('{');
    if is_file { Ok(text_file::read(Path::new(&argument), MAX_PASTED)?) } else { pasted(argument) }
}

fn row(invite: &Issued) -> String {
    let state = match text::date(invite.expires) {
        _ if invite.revoked => "revoked".into(),
        _ if invite.used >= invite.uses => "used up".into(),
        date if invite.expired => format!("expired {date}"),
        date => format!("open until {date}"),
    };
    let person = invite.person.as_ref().map_or(String::new(), |name| format!("  for {name}"));
    format!(
        "{:.12}  {} of {} used  {state}{person}",
        invite.id.to_string(),
        invite.used,
        invite.uses
    )
}

pub(super) fn seconds(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_lowercase();
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', DAY)];
    let seconds = units.iter().find_map(|(unit, size)| {
        text.strip_suffix(*unit)?.trim().parse::<u64>().ok()?.checked_mul(*size)
    });
    seconds
        .filter(|seconds| (1..=365 * DAY).contains(seconds))
        .ok_or("give a time from 1s to 365d, such as 30m, 24h or 7d")
}
