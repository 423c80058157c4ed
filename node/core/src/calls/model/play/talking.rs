//! The steps of conversations and of wake-ups.

use std::collections::BTreeSet;

use hnode_protocol::{
    Hash,
    conversation::{Frame, Prompt},
    encode,
    envelope::Part,
    live::{Refusal, Request},
    trust::Standing,
};
use tokio::sync::mpsc::unbounded_channel;

use super::{CONVERSE, Checked, Party, Row, Sequence, agree};
use crate::{calls::Piece, ledger::Arrivals, store::Text};

impl Sequence<'_> {
    /// Calls as `input`, the packages and the A2A gateway do. Both parties use the same few ids.
    pub(super) async fn converse(&mut self, party: usize) -> Checked {
        let mut prompt = Prompt::default();
        (prompt.conversation, prompt.text) = (self.rng.u8(..2).to_string(), CONVERSE.into());
        prompt.is_streamed = self.rng.bool();
        prompt.data.extend(self.rng.bool().then_some(r#"{"contextId":"0"}"#));
        let file = Part { name: "file/a".into(), size: 1, hash: Hash::of(b"a") };
        prompt.files.extend(self.rng.bool().then_some(file));
        self.story += &format!("converses with {prompt:?}");
        let (id, body) = (prompt.conversation.clone(), encode(&prompt));
        let request = Request::Input { size: body.len() as u32, hash: Hash::of(&body) };
        let caller = self.call(party, request).await?.from;
        let (callee, (out, mut pieces)) = (&self.stage.callee, unbounded_channel());
        let standing = self.parties[party].allowed.standing_in(Row::Input);
        let last = match callee.admit_input(caller, body.len()).await.unwrap() {
            Err(refusal) => Frame::Refused(refusal),
            Ok(mut admitted) => match callee.admit_prompt(&mut admitted, &prompt).await.unwrap() {
                Some(last) => last,
                None => {
                    let is_stored = !prompt.files.is_empty();
                    agree("files taken", is_stored, is_stored && standing == Standing::Contact)?;
                    callee.converse(&mut admitted, prompt, Vec::new(), out).await.unwrap()
                }
            },
        };
        if let Ok(Piece::Text(known_as)) = pieces.try_recv() {
            let whose = self.conversations.entry(known_as).or_insert((party, id.clone()));
            agree("whose conversation", whose.clone(), (party, id))?;
            let distinct = BTreeSet::from_iter(self.conversations.values()).len();
            agree("conversations", self.conversations.len(), distinct)?;
        }
        self.started[1] += u64::from(standing == Standing::Contact);
        let due = match standing {
            Standing::Contact => Frame::End,
            Standing::Guest => Frame::Mail,
            _ => Frame::Refused(Refusal::NotPermitted),
        };
        agree("the call", last, due)
    }

    /// Each party's threads concern a session of their own, which only a contact may wake.
    pub(super) fn wake(&self) -> Checked {
        for Party { me, allowed, thread, .. } in &self.parties {
            let (store, session) = (&self.stage.node.courier.store, me.address().to_string());
            let sql = "SELECT count(*) FROM events JOIN handoffs h ON h.id = handoff WHERE handoff = ? AND NOT held";
            let (asked, woken) = store
                .read(|db| Ok((db.value(sql, [Text(thread)])?, db.arrived_for(&session, 0)?)))
                .unwrap();
            let is_contact = allowed.standing_in(Row::Wake) == Standing::Contact;
            agree("woken", woken.iter().any(|it| it.id == *thread), asked && is_contact)?;
            agree("woken by anything", !woken.is_empty() && !is_contact, false)?;
        }
        Ok(())
    }
}
