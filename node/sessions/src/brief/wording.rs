//! What kind of ruling a sentence states, by its phrases.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use crate::commands::among;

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

/// In lower case and without apostrophes, which people curl or leave out.
pub(super) fn plain(text: &str) -> String {
    text.to_lowercase().replace(['\'', '’'], "")
}

/// What a [`plain`] sentence states, and how clearly.
pub(super) fn classify(sentence: &str, in_document: bool) -> Option<(Kind, usize)> {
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
        clause.split_whitespace().all(|word| among(FILLERS, word))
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
        .filter(|word| !word.is_empty() && !among(FILLERS, word))
        .collect();
    let first = words.first().copied().unwrap_or_default();
    let inquires =
        among("why what whats how where which who is are does did was would will if any do", first);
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
    } else if asks || (weight > 0 && DOUBTS.split('|').any(|doubt| sentence.contains(doubt))) {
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
pub(super) fn continues(sentence: &str, kind: Option<Kind>, ongoing: Kind) -> bool {
    let refers_back =
        sentence.split(|c: char| !c.is_alphanumeric()).any(|word| ["it", "that"].contains(&word));
    match kind {
        Some(kind) if kind != Kind::Wish => kind == ongoing && refers_back,
        _ => REASONS.iter().any(|reason| sentence.starts_with(reason)),
    }
}
