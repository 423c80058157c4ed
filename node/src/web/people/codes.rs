//! Making invites, and using a code that someone else has made.

use askama::Template;
use axum::extract::State;
use hnode_core::{
    Listing,
    error::{Error as Cause, TeamError},
    trust::Issued,
};
use hnode_protocol::{
    invite::{Invite, InviteError},
    limits::DAY,
    roster::{Code, Kind},
    thread::Delivery,
};
use serde::Deserialize;

use crate::{
    Error,
    web::{
        Ui,
        answer::{Answer, Done, Fields},
        frame::{View, page},
        pager::{Asked, Pager},
        wording::{Moment, Wording},
    },
};

/// As long as `hnode invite --expires` allows.
const MAX_DAYS: u64 = 365;

#[derive(Template)]
#[template(path = "people/invites.html")]
struct Invites {
    invites: Vec<Issued>,
    pager: Pager,
}

#[derive(Deserialize)]
pub(in crate::web) struct Terms {
    uses: u32,
    days: u64,
}

#[derive(Deserialize)]
pub(in crate::web) struct Which {
    id: String,
}

#[derive(Deserialize)]
pub(in crate::web) struct Pasted {
    code: String,
    /// The person has said that the code is from a machine of their own.
    #[serde(default)]
    mine: bool,
}

pub(in crate::web) async fn invites(State(ui): State<Ui>, Fields(asked): Fields<Asked>) -> Answer {
    page(ui, move |ui| {
        let all = |limit| Ok(Listing::first(ui.node.invites().list()?, limit));
        let (invites, pager) = Pager::newest("invites?page=", asked.page, all)?;
        Ok(Invites { invites, pager })
    })
    .await
}

/// The code is in this answer alone.
pub(in crate::web) async fn invite(
    State(ui): State<Ui>,
    Fields(terms): Fields<Terms>,
) -> Answer<Done> {
    if terms.uses == 0 || !(1..=MAX_DAYS).contains(&terms.days) {
        let message = format!("an invite is for at least one person, and for 1 to {MAX_DAYS} days");
        return Err(Error::usage(message).into());
    }
    let (invite, warnings) = ui.node.invites().create(terms.uses, terms.days * DAY, None).await?;
    let said = "Pass this on privately. It is shown only now.";
    Ok(Done::to("invites").give(said, format!("hnode join {}", invite.encode())).warn(&warnings))
}

pub(in crate::web) async fn revoke(
    State(ui): State<Ui>,
    Fields(which): Fields<Which>,
) -> Answer<Done> {
    Ok(Done::to("invites").warn(&ui.node.invites().revoke(&which.id).await?.1))
}

/// Takes the code of a team or a machine, an invite, or what a relay's operator hands out.
pub(in crate::web) async fn join(
    State(ui): State<Ui>,
    Fields(pasted): Fields<Pasted>,
) -> Answer<Done> {
    let (node, text) = (&ui.node, pasted.code.trim());
    let (delivery, warnings, done) = match (text.parse::<Code>(), text.parse::<Invite>()) {
        (Ok(code), _) if code.kind == Kind::Devices && !pasted.mine => {
            let said = "this code links two machines of one person. If you made it yourself, use it under People, Machines";
            return Err(Error::usage(said).into());
        }
        (Ok(code), _) => {
            let (enrolled, warnings) = node.people().enrol(code).await?;
            let done = enrolled
                .team
                .map_or("This machine is linked.".into(), |team| format!("You are in {team}."));
            (enrolled.delivery, warnings, done)
        }
        (Err(InviteError::Prefix), Err(InviteError::Prefix)) => {
            node.mailboxes().use_relay(text.trim_start_matches("hnode relay use "), false).await?;
            return Ok(Done::to("waiting").say("You have a mailbox at that relay."));
        }
        (Err(InviteError::Prefix), _) => {
            let joined = node.invites().join(text).await?;
            (joined.delivery, joined.warnings, "The invite's maker has let you in.".into())
        }
        (Err(_), _) => return Err(Cause::from(TeamError::DamagedCode).into()),
    };
    let said = match delivery {
        Delivery::Queued => "The code waits in your outbox until its maker can be reached.".into(),
        Delivery::Stored => {
            "The code is on its way, and counts once its maker has read their mail.".into()
        }
        _ => done,
    };
    Ok(Done::to("people").say(said).warn(&warnings))
}

impl View for Invites {
    fn tab(&self) -> &'static str {
        "People"
    }
}

impl Wording for Issued {
    fn wording(&self) -> String {
        match self {
            Self { revoked: true, .. } => "revoked",
            _ if self.used >= self.uses => "used up",
            _ if self.expired => "expired",
            _ => "open",
        }
        .into()
    }
}
