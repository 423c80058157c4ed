//! One call of the SDK, as a node answers it.
//!
//! 1. `SEAL` proves the caller's address and ours, and every later frame is encrypted.
//! 2. `CONNECT` meets the trust table. A stranger may then show an invite, and become a guest.
//! 3. One signed command follows. `INPUT` goes to the [`Callee`], and `EXEC` is refused.

use std::sync::Arc;

use hnode_core::{
    calls::{Callee, Handled},
    error::{CallError, Error as Cause},
    text,
};
use hnode_keys::Address;
use hnode_protocol::{Host, invite::Invite};
use serde_json::{Value, json};

use super::{
    seal::{Channel, Inner, Seal, verifies},
    socket::{MAX_FRAME_BYTES, MAX_GREETING_BYTES, SdkPort, Session, Turn},
};
use crate::{advice, library::calls::filed};

/// How far a caller's clock may be from ours, in seconds, as on ConnectOnion's own host.
const MAX_SKEW: u64 = 300;

/// Why a session ends, in words for its caller.
struct Refusal(String);

type Result<T> = std::result::Result<T, Refusal>;

/// The node's side of one session.
pub(super) struct SdkSession {
    callee: Arc<Callee>,
    sealed: Option<(Channel, Exchange)>,
}

/// Who has sealed the session, and what it may send next.
#[derive(Clone, Copy)]
struct Exchange {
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

impl SdkPort {
    /// Answers the SDK for the node of `callee`, and returns its own address.
    pub(crate) fn answer(self, callee: Arc<Callee>) -> Host {
        self.start(move || SdkSession::new(callee.clone()))
    }
}

impl SdkSession {
    pub(super) fn new(callee: Arc<Callee>) -> Self {
        Self { callee, sealed: None }
    }

    fn begin(&mut self, frame: &str) -> Turn {
        let me = self.callee.identity();
        let sealed = Seal::parse(frame).and_then(|seal| Some((seal.from, seal.accept(me)?)));
        if let Some((caller, (channel, answer))) = sealed {
            self.sealed = Some((channel, Exchange { caller, stage: Stage::Connect }));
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

impl Session for SdkSession {
    async fn turn(&mut self, frame: String) -> Turn {
        let Some((channel, exchange)) = &mut self.sealed else { return self.begin(&frame) };
        let Some(frame) = channel.open(&frame) else { return Turn::unsealed() };
        let (frames, stage) = exchange.step(&self.callee, frame).await.unwrap_or_else(|error| {
            (vec![json!({ "type": "ERROR", "message": error.0 })], Stage::Ended)
        });
        exchange.stage = stage;
        let allowance = match stage {
            Stage::Connect | Stage::Invite => MAX_GREETING_BYTES,
            Stage::Command => MAX_FRAME_BYTES,
            Stage::Ended => 0,
        };
        Turn { frames: frames.iter().filter_map(|frame| channel.seal(frame)).collect(), allowance }
    }
}

impl Exchange {
    async fn step(self, callee: &Callee, frame: Inner) -> Result<(Vec<Value>, Stage)> {
        let Inner { kind, payload, signature } = frame;
        let answer = match (self.stage, kind.as_str()) {
            (Stage::Command, "EXEC") => self.refuse_exec(callee, &payload).await?,
            (Stage::Connect, "CONNECT") => {
                self.check(callee, &payload, &signature)?;
                return self.connect(callee).await;
            }
            (Stage::Invite, "ONBOARD_SUBMIT") => {
                self.check(callee, &payload, &signature)?;
                return self.onboard(callee, &payload["invite_code"]).await;
            }
            (Stage::Command, "INPUT") if payload["type"] == "INPUT" => {
                self.check(callee, &payload, &signature)?;
                let has = |field| payload[field].as_array().is_some_and(|list| !list.is_empty());
                if has("images") || has("files") {
                    return Err(refusal("this node takes only text; send files with a handoff"));
                }
                let prompt =
                    payload["prompt"].as_str().ok_or_else(|| refusal("the prompt is not text"))?;
                let reply = match callee.answer(self.caller, prompt.into()).await? {
                    Handled::Answered(reply) => reply,
                    Handled::Filed(id) => filed(id),
                };
                json!({ "type": "OUTPUT", "result": reply })
            }
            _ => return Err(refusal("this node answers only input()")),
        };
        Ok((vec![answer], Stage::Ended))
    }

    /// Only the signed copy of a frame's fields counts, and only the sealer may have signed it.
    fn check(self, callee: &Callee, payload: &Value, signature: &str) -> Result<()> {
        let signed = |fields| verifies(self.caller, fields, signature);
        // An invite names its node itself.
        let ours =
            self.stage == Stage::Invite || addressee(payload) == Some(callee.identity().address());
        if !ours || !payload.as_object().is_some_and(signed) {
            return Err(refusal("the request is not signed by you for this node"));
        }
        match payload["timestamp"].as_u64() {
            Some(time) if time.abs_diff(callee.now()) <= MAX_SKEW => Ok(()),
            _ => Err(refusal("your clock and this node's are more than 5 minutes apart")),
        }
    }

    /// A blocked caller is told no more than a stranger.
    async fn connect(self, callee: &Callee) -> Result<(Vec<Value>, Stage)> {
        let caller = self.caller;
        if callee.admit(caller, None).await?.is_some() {
            return Ok((vec![connected()], Stage::Command));
        }
        if !callee.has_open_invite().await? {
            return Err(self.not_let_in("this node does not take calls from you"));
        }
        // The SDK words this refusal itself, and shows nothing of ours but the list of methods.
        let methods = ["invite_code".into(), format!("its owner runs `hnode trust add {caller}`")];
        let ask = json!({ "type": "ONBOARD_REQUIRED", "identity": caller, "methods": methods });
        Ok((vec![ask], Stage::Invite))
    }

    async fn onboard(self, callee: &Callee, code: &Value) -> Result<(Vec<Value>, Stage)> {
        let invite = code.as_str().unwrap_or_default().parse::<Invite>();
        let invite = invite.map_err(|error| self.not_let_in(&error.to_string()))?;
        let Some(standing) = callee.admit(self.caller, Some(invite.secret)).await? else {
            return Err(
                self.not_let_in("this invite is used up, revoked, expired or another node's")
            );
        };
        let welcome =
            json!({ "type": "ONBOARD_SUCCESS", "identity": self.caller, "level": standing });
        Ok((vec![welcome, connected()], Stage::Command))
    }

    /// Grants are not even read: nothing on this path can start a command.
    async fn refuse_exec(self, callee: &Callee, payload: &Value) -> Result<Value> {
        let tool = text::line(payload["tool"].as_str().unwrap_or_default());
        let detail = format!("by ConnectOnion's SDK: {tool}");
        callee.log_refused_exec(self.caller, detail).await?;
        let error =
            "this node never runs a command for the SDK; a contact with a grant uses `hnode exec`";
        Ok(json!({
            "type": "EXEC_RESULT", "exec_id": payload["exec_id"], "status": "error", "error": error,
        }))
    }

    fn not_let_in(self, why: &str) -> Refusal {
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

fn refusal(why: &str) -> Refusal {
    Refusal(why.into())
}

/// A refusal of the call is meant for the caller. Any other error may name this machine's files.
impl From<Cause> for Refusal {
    fn from(cause: Cause) -> Self {
        let for_caller =
            matches!(cause, Cause::Call(CallError::Refused { .. } | CallError::OverQuota));
        let message = advice::error(&cause).message;
        if for_caller {
            return Self(message);
        }
        tracing::warn!("{}", text::terminal(&message));
        refusal("this node could not take the call; its owner's log says why")
    }
}
