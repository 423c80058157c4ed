//! What must hold on the way, and at the end.

use std::{fs, path::Path};

use hnode_protocol::{limits::MIB, thread::Act};

use crate::world::{NODES, World};

impl World {
    /// Notes what has arrived at `who`. Nothing is there twice, and each answer is at its question.
    pub fn check_threads(&mut self, who: usize) {
        let (seed, mut texts) = (self.seed, Vec::new());
        for handoff in self.handoffs(who) {
            let events = self.node(who).threads().look_at(&handoff.id.to_string()).unwrap().events;
            for answer in events.iter().filter(|it| it.kind == Act::Answer) {
                let asked = events.iter().filter(|it| it.kind == Act::Question);
                let shown_at = asked.clone().find(|it| it.question == answer.question);
                let meant =
                    asked.clone().find(|it| answer.text.ends_with(&format!(" to {}", it.text)));
                assert_eq!(shown_at.map(|it| &it.text), meant.map(|it| &it.text), "seed {seed}");
                self.count("answers");
            }
            texts.extend(events.into_iter().map(|event| event.text).chain([handoff.task]));
        }
        for message in self.messages.iter_mut().filter(|message| message.to == who) {
            let copies = texts.iter().filter(|text| **text == message.text).count();
            assert!(copies <= 1, "seed {seed}: {message:?} came {copies} times");
            message.arrived |= copies == 1;
        }
    }

    pub fn check_size(&self, who: usize) {
        let (kept, folder) = (self.kept(who), size(&self.people[who].home));
        assert!(folder <= 2 * kept + 16 * MIB, "seed {}: {folder} bytes for {kept}", self.seed);
    }

    /// Lets all come to rest, checks it, and then sends again whatever was reported.
    pub async fn settle(&mut self) {
        self.calm(3).await;
        (0..NODES).for_each(|who| self.check_threads(who));
        let (seed, mut again) = (self.seed, Vec::new());
        for number in 0..self.messages.len() {
            let message = &self.messages[number];
            let status = |who| self.node(who).threads().look_at(&message.handoff.to_string());
            let has_thread = status(message.to).is_ok();
            let fate = if message.arrived {
                "delivered"
            } else if message.dropped || (message.act == Some(Act::Withdraw) && !has_thread) {
                "taken back or forgotten by its sender"
            } else {
                let is_reported = message.reported && status(message.from).unwrap().undelivered;
                assert!(
                    is_reported,
                    "seed {seed}: {message:?} ended in silence: {}",
                    self.outbox(message.from)
                );
                again.push(number);
                "reported"
            };
            self.count(fate);
        }
        for message in again.iter().map(|number| &self.messages[*number]) {
            self.node(message.from).threads().resend(&message.handoff.to_string()).await.unwrap();
        }
        self.calm(3).await;
        (0..NODES).for_each(|who| self.check_threads(who));
        for number in again {
            let message = &self.messages[number];
            let status = |who| self.node(who).threads().look_at(&message.handoff.to_string());
            // Only a thread that its reader has deleted or lost takes nothing more.
            let problem = status(message.from).unwrap().problem.unwrap_or_default();
            let is_gone = status(message.to).is_err()
                && (problem.contains("has deleted") || problem.contains("no longer has"));
            assert!(
                message.arrived || is_gone,
                "seed {seed}: {message:?} was sent again: {problem}"
            );
            self.count(if is_gone { "refused for good" } else { "delivered when sent again" });
        }
        (0..NODES).for_each(|who| self.check_leftovers(who));
    }

    /// The bound on the size leaves room for much. Here nothing at all may be left over.
    fn check_leftovers(&self, who: usize) {
        let (home, seed) = (&self.people[who].home, self.seed);
        let count = |name| fs::read_dir(home.join(name)).map_or(0, Iterator::count);
        assert_eq!(size(&home.join("blobs")), self.kept(who), "seed {seed}");
        assert_eq!((count("drafts"), count("tmp")), (0, 0), "seed {seed}");
        // The identity and its phrase, and at most a key for each week of 90 days.
        assert!(count("keys") <= 2 + 14 && count("locks") <= 2 + NODES, "seed {seed}");
    }

    fn outbox(&self, who: usize) -> String {
        let sql = "SELECT json_group_array(json_array(handoff, kind, delivery, time, due, expires, problem, failed)) FROM outbox";
        self.database(who).query_row(sql, [], |row| row.get(0)).unwrap()
    }

    fn database(&self, who: usize) -> rusqlite::Connection {
        rusqlite::Connection::open(self.people[who].home.join("node.db")).unwrap()
    }

    /// The bytes of the briefs and files in the threads that `who` has, or holds for a handoff to come.
    fn kept(&self, who: usize) -> u64 {
        let sql = "SELECT coalesce(sum(value ->> 'size'), 0) FROM
                   (SELECT parts FROM handoffs UNION ALL SELECT parts FROM events), json_each(parts)";
        self.database(who).query_row(sql, [], |row| row.get(0)).unwrap()
    }
}

fn size(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| size(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().map_or(0, |about| about.len()),
    }
}
