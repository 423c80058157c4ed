//! Decisions, rejections and questions without a model: the sentences that state one, word for word.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use hnode_protocol::brief::{Brief, Point};

/// A longer sentence is pasted material, not a statement.
const MAX_SENTENCE_BYTES: usize = 600;
/// More would bury the page. The first quarter and the newest stay; the excerpt still has all.
const MAX_POINTS: usize = 80;

/// In order of precedence: "we decided against it" rejects, and "not decided" is open.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Open,
    Rejected,
    Decided,
}

/// When a phrase counts.
#[derive(Clone, Copy)]
enum When {
    /// Whoever says it. An agent's replies are long and loose, so few phrases are this sure.
    Always,
    /// The user says it.
    Typed,
    /// The user begins a sentence with it.
    Opening,
    /// The user asks it.
    Asked,
}

#[rustfmt::skip]
const PHRASES: [(Kind, When, &str); 9] = [
    (Kind::Open, When::Always,
        "open question|open questions|undecided|still open|to be decided|tbd|not decided|\
         not yet decided|haven't decided|yet to decide|need to decide|needs a decision|待定|\
         待确认|未决定|没决定|没定|悬而未决|未解决的问题|开放问题|遗留问题"),
    (Kind::Open, When::Typed,
        "not sure|unsure|unclear|don't know whether|don't know if|need to ask|waiting on|\
         waiting for|question for|不确定|不清楚|需要确认|还要确认|没想好"),
    (Kind::Open, When::Asked,
        "should we|shall we|do we|can we|should it|should i|whether|who|要不要|是否|能否|\
         该不该|还是|谁"),
    (Kind::Rejected, When::Always,
        "we rejected|i rejected|rejected because|rejected:|ruled out|decided against|\
         decided not to|否决|放弃了|决定不"),
    (Kind::Rejected, When::Typed,
        "do not use|don't use|dont use|never use|not use|won't use|not going to use|\
         not going with|stop using|we reject|rejected it|rejected that|was rejected|rule out|\
         gave up on|abandoned|won't work|not an option|we dropped|we tried|don't want|\
         do not want|不要|不用|别用|不使用|不能用|不采用|不考虑|放弃|排除|行不通|禁止"),
    (Kind::Rejected, When::Opening,
        "do not|don't|never|avoid|no,|rejected|reject|forget|scrap|skip|拒绝"),
    (Kind::Decided, When::Always,
        "decision:|decided|we chose|i chose|went with|settled on|opted for|决定|选择了|采用了"),
    (Kind::Decided, When::Typed,
        "the decision is|go with|going with|let's use|let's keep|we'll use|we will use|we use|\
         we agreed|we picked|stick with|stay with|switch to|from now on|instead of|\
         rather than|must|采用|选用|改用|改成|就用|统一|一律|必须|保持|保留|确定用|不区分|\
         而不是"),
    (Kind::Decided, When::Opening,
        "use|keep|always|prefer|agreed|only use|使用|用 "),
];

/// How a sentence begins that gives the reason for the one before.
const REASONS: [&str; 9] =
    ["because", "since", "reason", "the reason", "that way", "it ", "因为", "原因", "理由"];

struct Phrases {
    finder: AhoCorasick,
    meanings: Vec<(Kind, When)>,
}

static FINDER: LazyLock<Option<Phrases>> = LazyLock::new(|| {
    let each = PHRASES
        .iter()
        .flat_map(|&(kind, when, list)| list.split('|').map(move |it| (it, (kind, when))));
    // Phones and word processors curl the apostrophe.
    let spellings = each.flat_map(|(phrase, meaning)| {
        let curled = phrase.contains('\'').then(|| phrase.replace('\'', "’"));
        curled.into_iter().chain([phrase.to_owned()]).map(move |phrase| (phrase, meaning))
    });
    let (phrases, meanings): (Vec<_>, Vec<_>) = spellings.unzip();
    let finder = AhoCorasick::builder().ascii_case_insensitive(true).build(phrases).ok()?;
    Some(Phrases { finder, meanings })
});

/// Fills the three lists from the turns.
pub(super) fn from_turns(brief: &mut Brief) {
    let mut found = Found::default();
    let last = brief.user_messages.len() as u32;
    for (turn, (typed, reply)) in (1..).zip(brief.user_messages.iter().zip(&brief.replies)) {
        // Whatever was asked last has had no answer.
        found.read(typed, Some(turn), true, turn == last && reply.is_empty());
        found.read(reply, Some(turn), false, turn == last);
    }
    [brief.open_questions, brief.rejected, brief.decided] = found.finish();
}

/// Fills the three lists from free notes, unless the notes have such sections of their own.
pub(super) fn from_prose(brief: &mut Brief) {
    let prose = &brief.prose;
    if [&brief.decided, &brief.rejected, &brief.open_questions]
        .iter()
        .all(|points| points.is_empty())
        && [&prose.decided, &prose.rejected, &prose.open_questions]
            .iter()
            .all(|text| text.is_empty())
    {
        let mut found = Found::default();
        found.read(&prose.task, None, true, true);
        found.read(&prose.stands, None, true, true);
        [brief.open_questions, brief.rejected, brief.decided] = found.finish();
    }
}

#[derive(Default)]
struct Found<'a> {
    /// By [`Kind`].
    points: [Vec<Point>; 3],
    places: HashMap<&'a str, usize>,
}

impl<'a> Found<'a> {
    fn read(&mut self, text: &'a str, turn: Option<u32>, typed: bool, unanswered: bool) {
        let mut in_code = false;
        for line in text.lines().map(str::trim) {
            in_code ^= line.starts_with("```");
            if in_code || line.starts_with(['#', '>', '|']) {
                continue;
            }
            let line = line.trim_start_matches(['-', '*', '•', ' ']);
            let mut run: Option<(Kind, Range<usize>)> = None;
            for range in sentences(line).filter(|range| range.len() <= MAX_SENTENCE_BYTES) {
                let sentence = &line[range.clone()];
                let kind = classify(sentence, typed, unanswered);
                if let Some((ongoing, span)) = &mut run
                    && range.end - span.start <= MAX_SENTENCE_BYTES
                    && continues(sentence, kind, *ongoing)
                {
                    span.end = range.end;
                } else if let Some((kind, span)) =
                    std::mem::replace(&mut run, kind.map(|kind| (kind, range)))
                {
                    self.add(kind, &line[span], turn);
                }
            }
            if let Some((kind, span)) = run {
                self.add(kind, &line[span], turn);
            }
        }
    }

    fn add(&mut self, kind: Kind, text: &'a str, turn: Option<u32>) {
        let points = &mut self.points[kind as usize];
        match self
            .places
            .get(text)
            .and_then(|&at| points.get_mut(at))
            .filter(|point| point.text == text)
        {
            Some(point) if point.turns.last() == turn.as_ref() => {}
            Some(point) => point.turns.extend(turn),
            None => {
                self.places.insert(text, points.len());
                points.push(Point {
                    text: text.into(),
                    turns: Vec::from_iter(turn),
                    inferred: false,
                });
            }
        }
    }

    fn finish(self) -> [Vec<Point>; 3] {
        self.points.map(|mut points| {
            if points.len() > MAX_POINTS {
                points.drain(MAX_POINTS / 4..points.len() - MAX_POINTS * 3 / 4);
            }
            points
        })
    }
}

fn classify(sentence: &str, typed: bool, unanswered: bool) -> Option<Kind> {
    let phrases = FINDER.as_ref()?;
    let asked = sentence.ends_with(['?', '？']);
    let joins = |a: &[u8]| {
        a.len() == 2 && a.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let splits_word = |at: usize| at > 0 && sentence.as_bytes().get(at - 1..=at).is_some_and(joins);
    let kinds = phrases.finder.find_overlapping_iter(sentence).filter_map(|found| {
        let (kind, when) = phrases.meanings[found.pattern().as_usize()];
        let counts = match when {
            When::Always => true,
            When::Typed => typed,
            When::Opening => {
                typed && ["", "Please ", "please ", "请"].contains(&&sentence[..found.start()])
            }
            When::Asked => typed && asked,
        };
        // A question settles nothing.
        let settles = !asked || kind == Kind::Open;
        (counts && settles && !splits_word(found.start()) && !splits_word(found.end()))
            .then_some(kind)
    });
    kinds.min().or((asked && unanswered).then_some(Kind::Open))
}

/// Whether `sentence` only adds to the one before: it gives the reason, or refers back to it.
fn continues(sentence: &str, kind: Option<Kind>, ongoing: Kind) -> bool {
    let lower = sentence.to_lowercase();
    let refers_back =
        lower.split(|c: char| !c.is_alphanumeric()).any(|word| ["it", "that"].contains(&word));
    match kind {
        Some(kind) => kind == ongoing && refers_back,
        None => REASONS.iter().any(|reason| lower.starts_with(reason)),
    }
}

/// A full stop ends a sentence only before a space, so `cart.py` and `1.2` stay whole.
fn sentences(line: &str) -> impl Iterator<Item = Range<usize>> {
    let ends = line.match_indices(['.', '!', '?', '。', '！', '？']).filter_map(|(at, mark)| {
        let end = at + mark.len();
        let abbreviation = ["e.g.", "i.e.", "vs."].iter().any(|short| line[..end].ends_with(short));
        (!mark.is_ascii() || (line[end..].starts_with(' ') && !abbreviation)).then_some(end)
    });
    let mut start = 0;
    ends.chain([line.len()]).filter_map(move |end| {
        let range = end - line[start..end].trim_start().len()..end;
        start = end;
        (!range.is_empty()).then_some(range)
    })
}
