//! The page of a session's brief: the request, what the user ruled, and where the work stands now.
//!
//! What comes from a turn cites it, so that striking the turn takes it off the page too.

use hnode_protocol::brief::{Brief, Head, Point};

use super::own;
use super::quote::{Clean, code, line, opening, quoted};
use super::results::Results;
use super::rulings::{self, Ruling};
use super::wording::Kind;
use crate::commands::{among, only_looks};
use crate::transcript::{Transcript, Turn};

/// Two screens, less a few lines for notes and corrections.
const PAGE_LINES: usize = 116;
/// From this length on, the agent's last words can stand for a closing reply.
const SUBSTANTIAL_BYTES: usize = 300;
/// Of the things that prompts point at, the newest travel.
const MAX_SHOWN: usize = 20;

/// Fills the page of `brief`, which has all else. `notes` say what could not be read. Returns the
/// turn of each line of `verified`.
pub(super) fn fill(
    brief: &mut Brief,
    transcript: &Transcript,
    clean: Clean<'_>,
    notes: &[String],
) -> Vec<Vec<usize>> {
    let page = Page {
        turns: &transcript.turns,
        rulings: rulings::from_turns(&transcript.turns, clean),
        results: Results::of(transcript, clean),
        clean,
    };
    let references = [&*page.results.pull_requests.join("\n"), &brief.prose.references];
    brief.prose.references = references.join("\n\n").trim().into();
    brief.open_questions =
        [rulings::best(&page.rulings, Kind::Open, 3), page.unanswered()].concat();
    brief.open_questions.dedup_by(|a, b| a.text == b.text);
    let mut checked_in = Vec::new();
    for room in (1..=4).rev() {
        (brief.verified, checked_in) = page.results.verified(2 + room, clean).into_iter().unzip();
        page.task(brief, room);
        page.stands(brief, room, notes);
        page.context(brief, room);
        if brief.page(&Head::default()).lines().count() <= PAGE_LINES {
            break;
        }
    }
    checked_in
}

struct Page<'a> {
    /// Never empty.
    turns: &'a [Turn],
    rulings: Vec<Ruling>,
    results: Results<'a>,
    clean: Clean<'a>,
}

/// In each method, `room` goes from 4, for a page with lines to spare, down to 1.
impl Page<'_> {
    fn numbered(&self) -> impl DoubleEndedIterator<Item = (usize, &Turn)> + ExactSizeIterator {
        self.turns.iter().enumerate().map(|(at, turn)| (at + 1, turn))
    }

    fn task(&self, brief: &mut Brief, room: usize) {
        let best = |kind, count| rulings::best(&self.rulings, kind, count);
        let mut parts = vec![brief.task.lines().next().unwrap_or_default().to_owned()];
        let first = &self.turns[0].prompt;
        if !Brief::fits_page(first) {
            parts.push(quoted("The session began with", 1, &self.clean.typed(first), 1 + room));
        }
        brief.prose.task = parts.join("\n\n");
        brief.constraints = best(Kind::Rule, 4 + 2 * room).into_iter().map(cited).collect();
        brief.decided = best(Kind::Decided, 2 + 2 * room);
        brief.rejected = best(Kind::Rejected, 2 + room);
    }

    fn stands(&self, brief: &mut Brief, room: usize, notes: &[String]) {
        let (count, scrub) = (self.turns.len(), |text: &str| self.clean.said(text));
        let last = &self.turns[count - 1];
        let spoke = self.numbered().rfind(|(_, turn)| !turn.last_word().is_empty());
        let mut parts = notes.to_vec();
        brief.next_steps.clear();

        if let Some((number, turn)) = spoke {
            let asked = |number: usize, turn: &Turn| {
                let prompt = self.clean.typed(&turn.prompt);
                (number > 1).then(|| quoted("The user said", number, &prompt, room.min(2)))
            };
            let slight = turn.midway && turn.last_word().len() < SUBSTANTIAL_BYTES;
            let closed = self
                .numbered()
                .take(number - 1)
                .rfind(|(_, it)| slight && !it.midway && !it.last_word().is_empty());
            parts.extend(closed.map(|(number, it)| {
                quoted("The agent's last full reply", number, &scrub(it.last_word()), 2 * room)
            }));
            parts.extend(asked(number, turn));
            let caption = if turn.midway {
                "The agent's last word, in the middle of its work"
            } else {
                "The agent's last word"
            };
            parts.push(quoted(caption, number, &scrub(turn.last_word()), 2 + 3 * room));
            if number == count {
                let steps =
                    [&turn.recap, turn.last_word()].map(|it| next_steps(&scrub(it))).concat();
                let steps = steps.iter().take(1 + room);
                brief.next_steps.extend(steps.map(|step| format!("{step} (turn {number})")));
            }
        }
        brief.prose.stands = parts.join("\n\n");

        brief.in_progress.clear();
        if is_unfinished(last) {
            brief.next_steps.insert(
                0,
                format!(
                    "Finish what the user asked last: {} (turn {count})",
                    line(&self.clean.typed(&last.prompt), 300)
                ),
            );
            let command = last.commands.last().filter(|it| !only_looks(it));
            brief.in_progress.extend(command.map(|command| {
                let state = if last.unfinished {
                    "Started, with no result recorded"
                } else {
                    "The last command"
                };
                format!(
                    "{state}: {} (turn {count})",
                    code(&line(&self.clean.command(command), 240))
                )
            }));
        }
        brief.in_progress.extend(self.results.unsaved.iter().cloned());
        // Agents forget their lists, and then what is pending there may long be done.
        let listed = self.numbered().rfind(|(_, turn)| turn.todos.is_some()).map_or(0, |it| it.0);
        if !brief.todo_open.is_empty() && self.turns[listed..].iter().any(|it| !it.edits.is_empty())
        {
            brief.in_progress.push(format!(
                "The to-do list dates from turn {listed}. Later edits may have done what it has as pending."
            ));
        }
    }

    /// The page shows the first lines of these, and the rest follow the turns. What the sections
    /// before them quote is not repeated.
    fn context(&self, brief: &mut Brief, room: usize) {
        let (count, scrub) = (self.turns.len(), |text: &str| self.clean.said(text));
        let last = &self.turns[count - 1];
        brief.context = self.results.failures.iter().take(1 + room).cloned().collect();
        let recap = Some(&last.recap).filter(|recap| !recap.is_empty());
        brief.context.extend(
            recap.map(|it| format!("The client's recap: {} (turn {count})", line(&scrub(it), 600))),
        );
        let plan = self
            .numbered()
            .rev()
            .find_map(|(number, turn)| Some((number, scrub(turn.plan.as_ref()?.trim()))));
        let mut whole = None;
        if let Some((number, plan)) = plan {
            let outline = outline(&plan);
            let caption =
                if outline == plan { "The approved plan" } else { "The approved plan, in outline" };
            brief.context.insert(0, format!("{caption} (turn {number}):\n{outline}"));
            whole = (outline != plan && !self.turns[number - 1].prompt.contains(&plan))
                .then(|| format!("The approved plan, in full (turn {number}):\n{plan}"));
        }
        let quotes = [&brief.prose.task, &brief.prose.stands];
        let on_page = |point: &Point| {
            (point.turns == [1] && Brief::fits_page(&brief.first_prompt))
                || (point.turns == [count as u32]
                    && last.prompt.len() <= 300
                    && is_unfinished(last))
                || quotes.iter().any(|it| it.contains(&point.text))
        };
        let wishes = rulings::best(&self.rulings, Kind::Wish, 6 + 4 * room).into_iter();
        let wishes = wishes.filter(|point| !on_page(point));
        brief.context.extend(wishes.map(|point| format!("The user said: {}", cited(point))));
        let shown = self.numbered().rev().flat_map(|(number, turn)| {
            let meant = turn
                .shown
                .iter()
                .rev()
                .take(3)
                .filter(|it| !it.starts_with("$ ") || points_back(&turn.prompt));
            meant.map(move |it| {
                let it = self.clean.paths.scrub(it.trim().into());
                format!("What the user's message points at (turn {number}):\n{it}")
            })
        });
        brief.context.extend(shown.take(MAX_SHOWN).chain(whole));
    }

    /// What was asked at the very end, by either side. Whatever was asked earlier has had its answer.
    fn unanswered(&self) -> Vec<Point> {
        // A short request to hand the work off answers nothing.
        let hands_off = |turn: &Turn| turn.prompt.len() < 80 && asks_for_handoff(turn);
        let count = self.turns.len();
        let count = count - usize::from(count > 1 && hands_off(&self.turns[count - 1]));
        let last = &self.turns[count - 1];
        let (prompt, reply) = (self.clean.typed(&last.prompt), self.clean.said(last.last_word()));
        let asked: Vec<String> = if reply.is_empty() {
            let orders = ["can ", "could ", "would you", "will you", "please"];
            let is_order = |it: &str| orders.iter().any(|order| it.to_lowercase().contains(order));
            let own = own::lines(&prompt);
            own.iter()
                .flat_map(|it| rulings::questions(it.text))
                .filter(|it| !is_order(it))
                .map(String::from)
                .collect()
        } else {
            let ending = reply.rsplit("```").next().unwrap_or_default().lines().rev();
            let mut ending: Vec<_> =
                ending.map(str::trim).filter(|it| !it.is_empty() && !last.midway).take(4).collect();
            ending.reverse();
            let own = ending.into_iter().filter(|it| !it.starts_with(['>', '|', '#']));
            let asked = own.map(|it| it.trim_start_matches(['-', '*', ' '])).flat_map(|whole| {
                // "Want me to?" needs what leads up to it.
                let told = move |it: &str| line(if it.len() < 16 { whole } else { it }, 420);
                rulings::questions(whole).map(told)
            });
            asked.collect()
        };
        let turns = vec![count as u32];
        asked
            .into_iter()
            .take(3)
            .map(|text| Point { text, turns: turns.clone(), inferred: false })
            .collect()
    }
}

fn cited(point: Point) -> String {
    format!("{} (turn {})", point.text, point.turns.last().unwrap_or(&0))
}

/// Whether the `last` turn left work undone. A session that is handed off from within ends on the
/// request to do so.
fn is_unfinished(last: &Turn) -> bool {
    last.midway && !asks_for_handoff(last) && !among("exit quit /exit /quit", last.prompt.trim())
}

fn asks_for_handoff(turn: &Turn) -> bool {
    let prompt = turn.prompt[..turn.prompt.floor_char_boundary(400)].to_lowercase();
    let asks = ["hand this", "hand it", "hand off", "hand over", "/handoff", "交接"];
    let hands_off = |command: &String| {
        let mut rests = command.split("hnode ").skip(1);
        rests.any(|rest| rest.starts_with("send") || rest.starts_with("save"))
    };
    turn.commands.last().is_some_and(hands_off)
        || (turn.edits.is_empty() && asks.iter().any(|it| prompt.contains(it)))
}

/// Whether a prompt seems to speak of what the user has just run.
fn points_back(prompt: &str) -> bool {
    let words = "these this those that it them above output result error errors fail fails failed \
        failing failure failures warning warnings fix why";
    let mut typed = prompt.split(|c: char| !c.is_alphanumeric()).take(60);
    !prompt.is_ascii() || typed.any(|word| among(words, word))
}

/// The steps that `text` names as the next ones: a sentence that says so, or the list under such a heading.
fn next_steps(text: &str) -> Vec<String> {
    const OPENINGS: &str = "next:|next step|next up|the next step|remaining:|remaining work|remaining step|\
        remaining item|remaining task|still to do|what's left|todo:|下一步";
    let mut lines = text
        .split("```")
        .step_by(2)
        .flat_map(str::lines)
        .map(str::trim)
        .filter(|it| !it.is_empty());
    while let Some(next) = lines.next() {
        let bare = next.replace("**", "");
        let bare = bare.trim_start_matches(['#', '-', ' ']);
        let opens = |it: &str| {
            let caption = it.to_lowercase() + ":";
            OPENINGS.split('|').any(|opening| caption.starts_with(opening))
        };
        let Some(range) = own::sentences(bare).find(|range| opens(&bare[range.clone()])) else {
            continue;
        };
        if next.starts_with('#') || bare.ends_with([':', '：']) || bare.len() < 20 {
            let is_item = |it: &&str| {
                let rest = it.trim_start_matches(|c: char| c.is_ascii_digit());
                ["- ", "* ", ". ", ") "].iter().any(|mark| rest.starts_with(mark))
            };
            return lines
                .take_while(is_item)
                .map(|it| line(it.split_once(' ').map_or(it, |it| it.1), 300))
                .collect();
        }
        return vec![line(bare[range].trim_start_matches("Next:"), 300)];
    }
    Vec::new()
}

/// A short plan whole; of a longer one, the title and the steps or headings.
fn outline(plan: &str) -> String {
    const LINES: usize = 8;
    if plan.lines().count() <= LINES && plan.len() <= 1000 {
        return plan.into();
    }
    let prose: Vec<_> = plan
        .split("```")
        .step_by(2)
        .flat_map(str::lines)
        .filter(|it| !it.trim().is_empty())
        .collect();
    let pick = |wanted: fn(&str) -> bool| {
        let found: Vec<_> = prose.iter().skip(1).copied().filter(|it| wanted(it)).collect();
        (found.len() > 1).then_some(found)
    };
    let steps = pick(|it| it.starts_with("### "))
        .or_else(|| pick(|it| it.starts_with(|c: char| c.is_ascii_digit())))
        .or_else(|| pick(|it| it.starts_with("- ")))
        .or_else(|| pick(|it| it.starts_with("## ")));
    let steps = steps.unwrap_or_else(|| prose.iter().skip(1).copied().collect());
    let lines =
        prose.first().into_iter().chain(&steps).map(|it| line(it.trim_start_matches('#'), 140));
    opening(&lines.collect::<Vec<_>>().join("\n"), LINES)
}
