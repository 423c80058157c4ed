//! One call of the SDK, as a node answers it.
//!
//! 1. `SEAL` proves the caller's address and ours, and every later frame is encrypted.
//! 2. `CONNECT` meets the trust table. A stranger may then show an invite, and become a guest.
//! 3. One signed command follows. `INPUT` goes to the desk, and `EXEC` is refused.

use std::sync::Arc;

use hnode_keys::Address;
use hnode_protocol::{
    Host,
    invite::Invite,
    trust::{Request, Standing, Verdict, verdict},
};
use serde_json::{Value, json};

use super::{
    seal::{Channel, Inner, Seal, verifies},
    socket::{Conversation, Door, MAX_FRAME_BYTES, MAX_GREETING_BYTES, Turn},
};
use crate::{
    error::{Error, Result},
    live::Desk,
    store::{now, trust::Logged},
    text,
};

/// How far a caller's clock may be from ours, in seconds, as on ConnectOnion's own host.
const MAX_SKEW: u64 = 300;

/// The node's side of one session.
pub(super) struct Session {
    desk: Arc<Desk>,
    sealed: Option<(Channel, Call)>,
}

/// Who has sealed the session, and what it may send next.
#[derive(Clone, Copy)]
struct Call {
    caller: Address,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Connect,
    Invite,
    Command,
    Ended,
}

impl Door {
    /// Answers the SDK for the node of `desk`, and returns its own address.
    pub(crate) fn answer(self, desk: Arc<Desk>) -> Host {
        self.start(move || Session::new(desk.clone()))
    }
}

impl Session {
    pub(super) fn new(desk: Arc<Desk>) -> Self {
        Self { desk, sealed: None }
    }

    fn begin(&mut self, frame: &str) -> Turn {
        let me = &self.desk.courier.me;
        let sealed = Seal::parse(frame).and_then(|seal| Some((seal.from, seal.accept(me)?)));
        if let Some((caller, (channel, answer))) = sealed {
            self.sealed = Some((channel, Call { caller, stage: Stage::Connect }));
            return Turn { frames: vec![answer], allowance: MAX_GREETING_BYTES };
        }
        // When a seal fails, the SDK comes back without one, and shows only this second answer.
        let frame: Value = serde_json::from_str(frame).unwrap_or_default();
        if addressee(&frame).is_some_and(|to| to != me.address()) {
            return Turn::refuse("Agent not connected: the node here has another address");
        }
        Turn::unsealed()
    }
}

impl Conversation for Session {
    async fn turn(&mut self, frame: String) -> Turn {
        let Some((channel, call)) = &mut self.sealed else { return self.begin(&frame) };
        let Some(frame) = channel.open(&frame) else { return Turn::unsealed() };
        let (frames, stage) = call.step(&self.desk, frame).await.unwrap_or_else(|error| {
            (vec![json!({ "type": "ERROR", "message": for_caller(error) })], Stage::Ended)
        });
        call.stage = stage;
        let allowance = match stage {
            Stage::Connect | Stage::Invite => MAX_GREETING_BYTES,
            Stage::Command => MAX_FRAME_BYTES,
            Stage::Ended => 0,
        };
        Turn { frames: frames.iter().filter_map(|frame| channel.seal(frame)).collect(), allowance }
    }
}

impl Call {
    async fn step(self, desk: &Desk, frame: Inner) -> Result<(Vec<Value>, Stage)> {
        let Inner { kind, payload, signature } = frame;
        let answer = match (self.stage, kind.as_str()) {
            (Stage::Command, "EXEC") => self.refuse_exec(desk, &payload)?,
            (Stage::Connect, "CONNECT") => {
                self.check(desk, &payload, &signature)?;
                return self.connect(desk);
            }
            (Stage::Invite, "ONBOARD_SUBMIT") => {
                self.check(desk, &payload, &signature)?;
                return self.onboard(desk, &payload["invite_code"]);
            }
            (Stage::Command, "INPUT") if payload["type"] == "INPUT" => {
                self.check(desk, &payload, &signature)?;
                let has = |field| payload[field].as_array().is_some_and(|list| !list.is_empty());
                if has("images") || has("files") {
                    return Err(refusal("this node takes only text; send files with a handoff"));
                }
                let prompt =
                    payload["prompt"].as_str().ok_or_else(|| refusal("the prompt is not text"))?;
                let reply = desk.answer(self.caller, prompt.into()).await?;
                json!({ "type": "OUTPUT", "result": reply })
            }
            _ => return Err(refusal("this node answers only input()")),
        };
        Ok((vec![answer], Stage::Ended))
    }

    /// Only the signed copy of a frame's fields counts, and only the sealer may have signed it.
    fn check(self, desk: &Desk, payload: &Value, signature: &str) -> Result<()> {
        let signed = |fields| verifies(self.caller, fields, signature);
        // An invite names its node itself.
        let ours =
            self.stage == Stage::Invite || addressee(payload) == Some(desk.courier.me.address());
        if !ours || !payload.as_object().is_some_and(signed) {
            return Err(refusal("the request is not signed by you for this node"));
        }
        match payload["timestamp"].as_u64() {
            Some(time) if time.abs_diff(now()) <= MAX_SKEW => Ok(()),
            _ => Err(refusal("your clock and this node's are more than 5 minutes apart")),
        }
    }

    /// A blocked caller is told no more than a stranger.
    fn connect(self, desk: &Desk) -> Result<(Vec<Value>, Stage)> {
        let (store, caller) = (&desk.courier.store, self.caller);
        let standing = store.read(|db| desk.courier.standing(db, caller))?;
        if verdict(standing, Request::Input) != Verdict::Refuse {
            return Ok((vec![connected()], Stage::Command));
        }
        if standing == Standing::Stranger {
            store.write(|db| db.note_request(caller, now()))?;
        }
        if store.read(|db| db.open_invites(now()))?.is_empty() {
            return Err(self.not_let_in("this node does not take calls from you"));
        }
        // The SDK words this refusal itself, and shows nothing of ours but the list of methods.
        let methods = ["invite_code".into(), format!("its owner runs `hnode trust add {caller}`")];
        let ask = json!({ "type": "ONBOARD_REQUIRED", "identity": caller, "methods": methods });
        Ok((vec![ask], Stage::Invite))
    }

    fn onboard(self, desk: &Desk, code: &Value) -> Result<(Vec<Value>, Stage)> {
        let invite = code.as_str().unwrap_or_default().parse::<Invite>();
        let invite = invite.map_err(|error| self.not_let_in(&error.to_string()))?;
        let courier = &desk.courier;
        let standing = courier.store.write(|db| courier.redeem(db, self.caller, &invite.secret))?;
        if verdict(standing, Request::Input) == Verdict::Refuse {
            return Err(
                self.not_let_in("this invite is used up, revoked, expired or another node's")
            );
        }
        let welcome =
            json!({ "type": "ONBOARD_SUCCESS", "identity": self.caller, "level": standing });
        Ok((vec![welcome, connected()], Stage::Command))
    }

    /// Grants are not even read: nothing on this path can start a command.
    fn refuse_exec(self, desk: &Desk, payload: &Value) -> Result<Value> {
        let tool = text::line(payload["tool"].as_str().unwrap_or_default());
        let detail = format!("by ConnectOnion's SDK: {tool}");
        desk.courier.store.write(|db| db.log_noise(self.caller, Logged::ExecRefused, &detail))?;
        let error =
            "this node never runs a command for the SDK; a contact with a grant uses `hnode exec`";
        Ok(json!({
            "type": "EXEC_RESULT", "exec_id": payload["exec_id"], "status": "error", "error": error,
        }))
    }

    fn not_let_in(self, why: &str) -> Error {
        refusal(&format!(
            "{why}. Its owner must run `hnode trust add {}`, or give you a code from `hnode invite`",
            self.caller
        ))
    }
}

fn addressee(fields: &Value) -> Option<Address> {
    fields["to"].as_str()?.parse().ok()
}

fn connected() -> Value {
    let id = hex::encode(hnode_keys::random::<16>());
    json!({ "type": "CONNECTED", "session_id": id, "status": "new" })
}

fn refusal(why: &str) -> Error {
    Error::new("not_permitted", why)
}

/// A refusal is meant for the caller. Any other error may name this machine's files.
fn for_caller(error: Error) -> String {
    const REFUSALS: [&str; 6] =
        ["not_permitted", "slow_down", "too_large", "reply_withheld", "remote_failed", "timeout"];
    if REFUSALS.contains(&error.code) {
        return error.message;
    }
    tracing::warn!("{}", text::terminal(&error.message));
    "this node could not take the call; its owner's log says why".into()
}
