//! Changing one line of a brief's text, so that what is typed stays where and what it is.
//!
//! The reader takes any text for a brief, and puts what fits nowhere under Task. So a typed line gets
//! the mark of the block that it stands in, and the lines that hold the blocks apart do not change.

use super::layout::{self, Label};
use super::markup::{decode, is_blank};
use super::{Brief, BriefError};

/// How many lines of a long paste are looked for in the result. Each look reads the whole text.
const LOOKED_FOR: usize = 100;

/// Why a line of a brief's text was not changed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EditError {
    /// The text is shorter.
    #[error("this draft has no line {0}")]
    NoSuchLine(usize),
    /// It is a heading, or another line of the frame.
    #[error("line {0} holds the draft together; change the text under a heading, or strike a turn")]
    Fixed(usize),
    /// More than one line was typed for the title.
    #[error("the title is one line; put the rest under Task")]
    LongTitle,
    /// The brief would not read as it was typed.
    #[error(
        "that would not stay as you typed it, since it reads as a part of the draft's own form"
    )]
    NotKept,
    /// What is left is no brief.
    #[error(transparent)]
    Brief(#[from] BriefError),
}

/// What a line stands in.
#[derive(Clone, Copy, PartialEq)]
enum Block {
    Frame,
    Title,
    Prose(Label),
    List,
    Quote,
}

impl Brief {
    /// For each line of `text`, which [`Brief::to_text`] wrote, whether [`Brief::edit_line`] changes it.
    pub fn editable_lines(text: &str) -> Vec<bool> {
        blocks(text).map(|block| block != Block::Frame).collect()
    }

    /// The brief of such a `text` with `typed` for its line `number`, counted from 1. An empty
    /// `typed` removes the line.
    pub fn edit_line(text: &str, number: usize, typed: &str) -> Result<Brief, EditError> {
        let at = number.wrapping_sub(1);
        let block = blocks(text).nth(at).ok_or(EditError::NoSuchLine(number))?;
        let marked = |line: &str| match block {
            Block::Frame => Err(EditError::Fixed(number)),
            Block::Title if typed.trim_end().contains('\n') => Err(EditError::LongTitle),
            _ => Ok(block.mark(line)),
        };
        // Even an empty text is checked as one line.
        let new: Vec<_> = typed.split('\n').map(marked).collect::<Result<_, _>>()?;
        let mut lines: Vec<_> = text.lines().map(String::from).collect();
        if typed.is_empty() && block != Block::Title {
            let was_item = layout::bullet(&lines.remove(at)).is_some() && block == Block::List;
            // The rest of an item must not join the one before it.
            if let Some(rest) = lines.get_mut(at).filter(|it| was_item && it.starts_with("  ")) {
                rest.replace_range(..1, "-");
            }
        } else {
            lines.splice(at..=at, new);
        }
        let brief = Brief::from_text(&lines.join("\n"))?;
        brief.validate()?;
        let kept = decode(&brief.to_text(&Default::default()));
        let is_kept = |line: &str| {
            let words = line.trim_start_matches(['>', '#', '\\', ' ']);
            kept.contains(decode(layout::bullet(words).unwrap_or(words)).trim())
        };
        if typed.lines().take(LOOKED_FOR).all(is_kept) {
            Ok(brief)
        } else {
            Err(EditError::NotKept)
        }
    }
}

impl Block {
    /// `line` as it must be written to stay in this block.
    fn mark(self, line: &str) -> String {
        let is_indented = line.starts_with([' ', '\t']);
        let mark = match self {
            Self::Title if !line.starts_with("# Handoff:") => "# Handoff: ",
            Self::Quote if !line.starts_with('>') => "> ",
            Self::List if !is_blank(line) && !is_indented && layout::bullet(line).is_none() => "- ",
            // An item or a fact may be typed under its heading, and a text may have headings of its own.
            Self::Prose(section) if layout::looks_structural(line, section) => {
                let is_fact = layout::FACTS.iter().any(|fact| line.starts_with(fact));
                let is_plain = line.starts_with('\\') || layout::bullet(line).is_some() || is_fact;
                if is_plain { "" } else { "\\" }
            }
            _ => "",
        };
        format!("{mark}{line}")
    }
}

fn blocks(text: &str) -> impl Iterator<Item = Block> {
    text.lines().enumerate().scan(Block::Frame, |within, (at, line)| {
        if at == 0 {
            return Some(Block::Title);
        } else if line.starts_with(layout::PROVENANCE) {
            *within = Block::Frame;
        } else if let Some(label) = layout::heading(line).and_then(|(_, name)| Label::named(name)) {
            *within = match label {
                Label::Excerpt | Label::Appendix => Block::Frame,
                Label::Task | Label::Stands | Label::References => Block::Prose(label),
                Label::Decided | Label::Rejected | Label::Open => Block::Prose(label),
                Label::TaskContinued | Label::FirstPrompt | Label::Summary => Block::Quote,
                Label::User(_) | Label::Agent(_) => Block::Quote,
                _ => Block::List,
            };
            return Some(Block::Frame);
        } else if matches!(*within, Block::Prose(it) if !it.is_prose() && layout::bullet(line).is_some())
        {
            *within = Block::List;
        }
        Some(if [layout::MORE, layout::AS_TURN_1].contains(&line) { Block::Frame } else { *within })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("sample.md");

    fn edited(line: &str, typed: &str) -> Result<Brief, EditError> {
        Brief::edit_line(SAMPLE, 1 + SAMPLE.lines().position(|it| it == line).unwrap(), typed)
    }

    #[test]
    fn what_is_typed_stays_in_the_block_of_its_line() {
        let turn =
            edited("> No Redis", "> No Redis\n\n### Turn 3: user\nnor\u{200b} this").unwrap();
        assert_eq!(turn.user_messages[1], "No Redis\n\n### Turn 3: user\nnor\u{200b} this");
        assert_eq!(edited("- Eviction", "Expiry\nLocks").unwrap().todo_open, ["Expiry", "Locks"]);
        assert_eq!(edited("- `cargo test`", "make").unwrap().commands, ["make"]);
        let task = edited("Done means the tests pass.", "Go\n## Decided\n_Nothing recorded._");
        assert_eq!(task.unwrap().prose.task, "Go\n## Decided\n_Nothing recorded._");
        assert_eq!(edited("# Handoff: Finish the cache", "Stop").unwrap().task, "Stop");
    }

    #[test]
    fn the_frame_does_not_change() {
        assert_eq!(edited("### Turn 2: user", ""), Err(EditError::Fixed(63)));
        assert_eq!(edited("# Handoff: Finish the cache", "a\nb"), Err(EditError::LongTitle));
        assert_eq!(edited("# Handoff: Finish the cache", ""), Err(BriefError::NoTask.into()));
        assert_eq!(
            edited("- One file (inferred)", "- a (inferred; turn 1)"),
            Err(EditError::NotKept)
        );
        assert_eq!(Brief::edit_line(SAMPLE, 0, "a"), Err(EditError::NoSuchLine(0)));
    }

    #[test]
    fn removing_the_first_line_of_an_item_leaves_the_rest_an_item() {
        let brief = Brief { todo_open: vec!["a".into(), "b\nc".into()], ..Brief::note("Go", "") };
        let text = brief.to_text(&Default::default());
        let number = 1 + text.lines().position(|it| it == "- b").unwrap();
        assert_eq!(Brief::edit_line(&text, number, "").unwrap().todo_open, ["a", "c"]);
    }

    #[test]
    fn a_line_added_anywhere_lands_under_the_heading_that_it_was_typed_under() {
        let heading_over = |text: &str, number: usize| {
            let above: Vec<_> = text.lines().take(number).collect();
            above.into_iter().rfind(|it| it.starts_with('#')).map(String::from)
        };
        let lines = (1..).zip(SAMPLE.lines()).zip(Brief::editable_lines(SAMPLE)).skip(1);
        for ((number, line), _) in lines.filter(|(_, is_editable)| *is_editable) {
            let brief = Brief::edit_line(SAMPLE, number, &format!("{line}\nnarwhal")).unwrap();
            let text = brief.to_text(&Default::default());
            let landed = text.lines().position(|it| it.contains("narwhal")).unwrap();
            assert_eq!(heading_over(&text, landed), heading_over(SAMPLE, number), "{number}");
        }
    }
}
