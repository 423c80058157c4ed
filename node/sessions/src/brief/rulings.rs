//! The user's rulings without a model: the sentences that state one, word for word.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use hnode_protocol::brief::{Brief, Point};

use super::own::{self, MAX_SENTENCE_BYTES};
use super::quote::{self, Clean};
use crate::commands::among;
use crate::transcript::Turn;

/// In order of precedence: "we decided against it" rejects, and "not decided" is open.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Open,
    Rejected,
    Decided,
    /// It says how to work from now on.
    Rule,
    /// It steers the work, perhaps only at that moment.
    Wish,
}

/// Where a phrase counts.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Also in a specification or in notes.
    Sure,
    Anywhere,
    /// At the start of a clause.
    Opening,
    /// Anywhere, but the word is too common to weigh much.
    Faint,
}

#[rustfmt::skip]
const PHRASES: [(Kind, Place, &str); 13] = [
    (Kind::Open, Place::Sure,
        "open question|undecided|to be decided|not decided|not yet decided|haven't decided|\
         yet to decide|need to decide|needs a decision|待定|待确认|未决定|没决定|没定|悬而未决|\
         未解决的问题|开放问题|遗留问题|还要确认|没想好"),
    (Kind::Rejected, Place::Sure,
        "we rejected|i rejected|rejected because|rejected:|ruled out|decided against|decided not to|\
         否决|放弃了|决定不"),
    (Kind::Rejected, Place::Anywhere,
        "do not use|don't use|never use|should not use|shouldn't use|will not use|won't use|not going to use|not going with|stop using|\
         we reject|rule out|gave up on|not an option|don't want|do not want|never want|i wouldn't|\
         不要用|不用|别用|不使用|不能用|不采用|不考虑|放弃|行不通"),
    (Kind::Rejected, Place::Opening, "scrap|let's not|拒绝"),
    (Kind::Decided, Place::Sure,
        "decision:|we decided|i decided|we've decided|we chose|i chose|we went with|settled on|\
         opted for|the decision is|决定|选择了|采用了"),
    (Kind::Decided, Place::Anywhere,
        "let's go with|i'd go with|we'll go with|going with|let's use|let's keep|we'll use|\
         we will use|we agreed|we picked|stick with|stick to|stay with|采用|选用|改用|就用|统一|\
         确定用|不区分|而不是"),
    (Kind::Decided, Place::Opening, "use|go with|only use|switch to|使用|用 "),
    (Kind::Rule, Place::Sure, "from now on|going forward|as a rule|以后都|一律|禁止"),
    (Kind::Rule, Place::Anywhere,
        "must|should never|should always|should not|shouldn't|i prefer|i'd prefer|as you go|必须|保持"),
    (Kind::Rule, Place::Opening,
        "never|always|do not|don't|avoid|make sure|remember to|prefer|no need to|keep it|keep the|\
         keep all|keep them|不要|别|请勿"),
    (Kind::Wish, Place::Anywhere,
        "should|want|i'd|rather|instead|only|without|no need|don't|never|always|let's|\
         need to|needs to|have to|has to|ideally|would be|keep|stay|stays|leave|rid of|rename|renamed|\
         call it|called|back to|fine|for now|default|requirement|important|stop|ignore|disable|i'll|\
         i handle|new branch|应该|希望|只|改成|保留"),
    (Kind::Wish, Place::Faint,
        "just|not|remove|drop|move|enough|later|separate|same|each|every|can we|could we|we can|\
         you can|like|sounds|now|version|不"),
    (Kind::Wish, Place::Opening, "no|actually|sorry|also|make|add|put|replace|change|say|update"),
];

/// What may stand before the first word that counts.
const FILLERS: &str =
    "actually also and but just no now oh ok okay please so then well yeah yes 请";
/// A sentence that holds one of these reports or wonders, and rules nothing.
const DOUBTS: &str = "dont know|dont see|dont think|dont understand|dont get|dont worry|not sure|\
    i wonder|never mind|must be a|must have been|must have broken|does not work|doesnt work|not working|i thought|\
    keep going|dont like|question:|maybe|i think|im thinking|use case|use of |for more information";
/// A sentence of only these words keeps the work going, and says nothing without what it answers.
const ROUTINE: &str = "a ahead all also and both can changes commit continue create do fix for go \
    good great it just lets looks make merge now of ok okay one open option please pr push run so \
    sounds sure tests thanks that the them then this those to too we yeah yep yes you";
/// A longer sentence runs on past what it rules.
const RULING_BYTES: usize = 180;
/// What a turn's wishes may take on the page.
const WISH_BYTES: usize = 320;
/// With these the user takes back what they said last.
const REVERSALS: [&str; 8] = [
    "change in plan",
    "change of plan",
    "scratch that",
    "never mind",
    "revert",
    "undo ",
    "put it back",
    "on second thought",
];
/// How a sentence begins that gives the reason for the one before.
const REASONS: [&str; 9] =
    ["because", "since", "reason", "the reason", "that way", "it ", "因为", "原因", "理由"];

struct Phrases {
    finder: AhoCorasick,
    meanings: Vec<(Kind, Place)>,
}

static FINDER: LazyLock<Option<Phrases>> = LazyLock::new(|| {
    let each = PHRASES
        .iter()
        .flat_map(|&(kind, place, list)| list.split('|').map(move |it| (it, (kind, place))));
    let (phrases, meanings): (Vec<_>, Vec<_>) =
        each.map(|(it, meaning)| (plain(it), meaning)).unzip();
    Some(Phrases { finder: AhoCorasick::new(phrases).ok()?, meanings })
});

pub(super) struct Ruling {
    pub kind: Kind,
    pub point: Point,
    /// How clearly its words point to it. With 0, nothing but that the user said it does.
    pub weight: usize,
}

/// What the user ruled in `turns`, oldest first. Of a long session only the first turns and the
/// newest are read: the page has room for no more.
pub(super) fn from_turns(turns: &[Turn], clean: Clean<'_>) -> Vec<Ruling> {
    const FIRST: usize = 20;
    const NEWEST: usize = 300;
    let mut found = Vec::new();
    let read = turns.iter().enumerate().filter(|(at, _)| *at < FIRST || at + NEWEST >= turns.len());
    for (at, turn) in read {
        let number = at as u32 + 1;
        let (prompt, question) = (clean.typed(&turn.prompt), clean.said(&turn.question));
        if !question.is_empty() {
            let text = format!("{} → {}", question, prompt.replace('\n', "; "));
            // An answer about what happened settles nothing.
            let asks_facts =
                ["what is", "what did", "where did", "do you have", "did ", "what scenario"];
            let question = plain(&question);
            let settles =
                !asks_facts.iter().any(|it| question.starts_with(it)) && !prompt.contains('?');
            // Nor does one about how to wait for a command.
            if !question.contains("background") || !plain(&text).contains("wait") {
                let kind = if settles { Kind::Decided } else { Kind::Wish };
                add(&mut found, kind, 1, &text, Some(number));
            }
            continue;
        }
        let opening = plain(&prompt[..prompt.floor_char_boundary(80)]);
        if REVERSALS.iter().any(|it| opening.contains(it)) {
            found.retain(|it: &Ruling| it.point.turns != [number - 1] || it.kind == Kind::Rule);
        }
        // People copy a line of the agent's to reply to it.
        let quoted = at.checked_sub(1).map_or("", |before| turns[before].last_word());
        let before = found.len();
        for line in
            own::lines(&prompt).iter().filter(|it| it.text.len() < 30 || !quoted.contains(it.text))
        {
            read_line(&mut found, line, Some(number));
        }
        let (wishes, others): (Vec<_>, _) =
            found.drain(before..).partition(|it| it.kind == Kind::Wish);
        let whole = Some(prompt.as_str()).filter(|it| it.len() <= WISH_BYTES && others.is_empty());
        found.extend(others.into_iter().chain(as_one(wishes, whole)));
    }
    found
}

/// A turn's `wishes` as one: the `whole` message if it is short, or else its clearest sentences.
fn as_one(wishes: Vec<Ruling>, whole: Option<&str>) -> Option<Ruling> {
    let weight = wishes.iter().map(|it| it.weight).max()?;
    let mut ranked: Vec<_> = wishes.iter().enumerate().collect();
    ranked.sort_by_key(|(_, it)| Reverse(it.weight));
    let mut used = 0;
    ranked.retain(|(_, it)| {
        let fits = used == 0 || (it.weight > 0 && used + it.point.text.len() <= WISH_BYTES);
        used += if fits { it.point.text.len() } else { 0 };
        fits
    });
    ranked.sort_by_key(|(at, _)| *at);
    let sentences: Vec<_> = ranked.iter().map(|(_, it)| it.point.text.as_str()).collect();
    let text = whole.map_or_else(|| sentences.join(" […] "), |it| quote::line(it, WISH_BYTES));
    Some(Ruling { kind: Kind::Wish, weight, point: Point { text, ..wishes[0].point.clone() } })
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
        let mut found = Vec::new();
        let unfenced =
            [&prose.task, &prose.stands].into_iter().flat_map(|text| text.split("```").step_by(2));
        for text in
            unfenced.flat_map(str::lines).map(|line| line.trim_start_matches(['-', '*', '•', ' ']))
        {
            if !text.starts_with(['#', '>', '|']) {
                read_line(&mut found, &own::Line { text, in_document: false }, None);
                questions(text).for_each(|question| add(&mut found, Kind::Open, 1, question, None));
            }
        }
        [brief.open_questions, brief.rejected, brief.decided] =
            [Kind::Open, Kind::Rejected, Kind::Decided].map(|kind| best(&found, kind, 80));
    }
}

/// At most `count` rulings of one kind, oldest first. The newest are kept, and of wishes the clearest.
pub(super) fn best(rulings: &[Ruling], kind: Kind, count: usize) -> Vec<Point> {
    let mut found: Vec<_> = rulings.iter().filter(|it| it.kind == kind).enumerate().collect();
    found.sort_by_key(|(at, it)| (if kind == Kind::Wish { it.weight.min(4) } else { 0 }, *at));
    // Plain remarks only fill up a short list.
    let count = count.min(found.iter().filter(|(_, it)| it.weight > 0).count().max(8));
    let mut kept = found.split_off(found.len().saturating_sub(count));
    kept.sort_by_key(|(at, _)| *at);
    kept.into_iter().map(|(_, it)| it.point.clone()).collect()
}

/// The sentences of `line` that ask something.
pub(super) fn questions(line: &str) -> impl Iterator<Item = &str> {
    let all = own::sentences(line).map(|range| line[range].trim_matches(['*', '_']));
    all.filter(|it| it.ends_with(['?', '？']) && it.len() <= MAX_SENTENCE_BYTES)
}

fn read_line(found: &mut Vec<Ruling>, line: &own::Line<'_>, turn: Option<u32>) {
    let mut run: Option<((Kind, usize), Range<usize>)> = None;
    for range in own::sentences(line.text).filter(|range| range.len() <= MAX_SENTENCE_BYTES) {
        let sentence = plain(&line.text[range.clone()]);
        let meaning = classify(&sentence, line.in_document);
        if let Some(((ongoing, 1..), span)) = &mut run
            && range.end - span.start <= MAX_SENTENCE_BYTES
            && continues(&sentence, meaning.map(|it| it.0), *ongoing)
        {
            span.end = range.end;
        } else if let Some(((kind, weight), span)) =
            std::mem::replace(&mut run, meaning.map(|it| (it, range)))
        {
            add(found, kind, weight, &line.text[span], turn);
        }
    }
    if let Some(((kind, weight), span)) = run {
        add(found, kind, weight, &line.text[span], turn);
    }
}

fn add(found: &mut Vec<Ruling>, kind: Kind, weight: usize, text: &str, turn: Option<u32>) {
    // Among the latest only, so that the work does not grow with the square of the text.
    match found.iter_mut().rev().take(500).find(|it| it.point.text == text) {
        Some(same) if same.point.turns.last() == turn.as_ref() => {}
        Some(same) => same.point.turns.extend(turn),
        None => {
            let point = Point { text: text.into(), turns: Vec::from_iter(turn), inferred: false };
            found.push(Ruling { kind, point, weight });
        }
    }
}

/// In lower case and without apostrophes, which people curl or leave out.
fn plain(text: &str) -> String {
    text.to_lowercase().replace(['\'', '’'], "")
}

/// What a [`plain`] sentence states, and how clearly.
fn classify(sentence: &str, in_document: bool) -> Option<(Kind, usize)> {
    let phrases = FINDER.as_ref()?;
    let in_word = |at: usize| {
        sentence
            .as_bytes()
            .get(at)
            .is_some_and(|it| it.is_ascii_alphanumeric() || b"_-".contains(it))
    };
    let splits_word = |at: usize| at > 0 && in_word(at - 1) && in_word(at);
    let opens = |at: usize| {
        let clause =
            sentence[..at].rsplit([',', ';', ':', '.', '，', '；']).next().unwrap_or_default();
        clause.split_whitespace().all(|word| FILLERS.split(' ').any(|filler| filler == word))
            || [" and ", " but ", " so "].iter().any(|it| clause.ends_with(it) && !in_document)
    };
    let counted = phrases.finder.find_overlapping_iter(sentence).filter_map(|found| {
        let (kind, place) = phrases.meanings[found.pattern().as_usize()];
        let counts = match place {
            Place::Sure => true,
            Place::Anywhere | Place::Faint => !in_document || kind == Kind::Rule,
            Place::Opening => {
                opens(found.start())
                    && (!in_document || kind == Kind::Rule)
                    && !reports(&sentence[found.start()..])
            }
        };
        let faint = kind == Kind::Wish && place != Place::Anywhere;
        (counts && !splits_word(found.start()) && !splits_word(found.end())).then_some((
            kind,
            place,
            if faint { 1 } else { 2 },
        ))
    });
    let mut cues: Vec<_> = counted.collect();
    cues.extend(is_ban(sentence).then_some((Kind::Rejected, Place::Opening, 2)));
    let kind = cues.iter().map(|cue| cue.0).min().or((!in_document).then_some(Kind::Wish))?;
    let weight: usize = cues.iter().map(|cue| cue.2).sum();
    let sure = cues.iter().any(|cue| (cue.0, cue.1) == (kind, Place::Sure));

    let words: Vec<_> = sentence
        .split([' ', ','])
        .filter(|word| !word.is_empty() && !FILLERS.split(' ').any(|it| it == *word))
        .collect();
    let first = words.first().copied().unwrap_or_default();
    let inquires = "why what whats how where which who is are does did was would will if any do"
        .split(' ')
        .any(|it| it == first);
    let asks = sentence.ends_with(['?', '？']) || ["can", "could", "should"].contains(&first);
    let routine = || {
        let mut words = sentence.split(|c: char| !c.is_alphabetic()).filter(|it| it.len() > 1);
        words.all(|word| among(ROUTINE, word))
    };
    if kind == Kind::Open {
        Some((kind, 1))
    } else if (inquires && asks)
        || ["why", "what", "how", "explain"].contains(&first)
        || (kind == Kind::Wish && (routine() || (sentence.is_ascii() && words.len() < 3)))
        || (asks && weight == 0)
    {
        None
    } else if asks || DOUBTS.split('|').any(|doubt| sentence.contains(doubt)) {
        // A question settles nothing, though people put their wishes as questions.
        (!in_document).then_some((Kind::Wish, weight.saturating_sub(1)))
    } else if sentence.len() > RULING_BYTES && !sure && !in_document {
        Some((Kind::Wish, weight))
    } else {
        Some((kind, weight))
    }
}

/// Whether `clause` begins like "always fails" or "never seen", which order nothing.
fn reports(clause: &str) -> bool {
    let rest = clause.strip_prefix("always ").or(clause.strip_prefix("never "));
    let verb =
        rest.and_then(|it| it.split(|c: char| !c.is_alphabetic()).next()).unwrap_or_default();
    among("seen been had got saw heard", verb)
        || (verb.ends_with('s') && !verb.ends_with("ss") && verb != "focus")
        || (verb.ends_with("ed") && !verb.ends_with("eed") && verb != "embed")
}

/// "No stacking, finance can't reconcile it" turns a thing down. "No wait, …" and "no problem" do not.
fn is_ban(sentence: &str) -> bool {
    let others = "i we you it its that thats this the wait problem worries need idea luck thanks just \
        but not why what how change changes errors error output response difference rush sorry no lets use \
        good more such objections comments";
    let Some(rest) = sentence.strip_prefix("no ") else { return false };
    let thing = rest.split([',', ':', ';', '.', '!']).next().unwrap_or(rest);
    let thing = thing.split(" because ").next().unwrap_or(thing);
    let words: Vec<_> = thing.split_whitespace().collect();
    let reports = |word: &&str| word.ends_with("ed") || among("ran found left yet", word);
    (1..=4).contains(&words.len()) && !among(others, words[0]) && !words.last().is_some_and(reports)
}

/// Whether `sentence` only adds to the one before: it gives the reason, or refers back to it.
fn continues(sentence: &str, kind: Option<Kind>, ongoing: Kind) -> bool {
    let refers_back =
        sentence.split(|c: char| !c.is_alphanumeric()).any(|word| ["it", "that"].contains(&word));
    match kind {
        Some(kind) if kind != Kind::Wish => kind == ongoing && refers_back,
        _ => REASONS.iter().any(|reason| sentence.starts_with(reason)),
    }
}
