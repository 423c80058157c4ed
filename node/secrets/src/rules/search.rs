//! A search for hundreds of short literals at once, which takes microseconds to set up.

use std::ops::Range;

/// Few enough slots to stay in the processor's cache, and enough that nearly all are empty.
const SLOT_BITS: u32 = 16;
/// So many places are looked up together.
const BLOCK: usize = u32::BITS as usize;

/// Marks, each with what it stands for. They match in any ASCII letter case, and may overlap.
pub(super) struct Search<T> {
    /// In the order of their slots.
    marks: Vec<(&'static [u8], T)>,
    /// For each hash of three bytes: 0, or 1 more than the index of the first mark that starts so.
    slots: Vec<u16>,
}

impl<T> Search<T> {
    /// A mark is at least three bytes long.
    pub(super) fn new(marks: impl Iterator<Item = (&'static str, T)>) -> Search<T> {
        let mut marks: Vec<_> = marks.map(|(mark, it)| (mark.as_bytes(), it)).collect();
        marks.sort_by_cached_key(|(mark, _)| slot(mark));
        let mut slots = vec![0; 1 << SLOT_BITS];
        for ((mark, _), number) in marks.iter().zip(1..=u16::MAX) {
            if let Some(first @ 0) = slot(mark).map(|start| &mut slots[start]) {
                *first = number;
            }
        }
        Search { marks, slots }
    }

    pub(super) fn len(&self) -> usize {
        self.marks.len()
    }

    /// Calls `found` with the index, the meaning and the place of each mark, from left to right.
    pub(super) fn each(&self, bytes: &[u8], mut found: impl FnMut(usize, &T, Range<usize>)) {
        for block in (0..bytes.len()).step_by(BLOCK) {
            let mut places = self.places(&bytes[block..]);
            while places != 0 {
                let at = block + places.trailing_zeros() as usize;
                places &= places - 1;
                let Some(start) = bytes.get(at..).and_then(slot) else { return };
                let first = self.slots[start] - 1;
                for (index, (mark, meaning)) in self.marks.iter().enumerate().skip(first.into()) {
                    if slot(mark) != Some(start) {
                        break;
                    }
                    let place = at..at + mark.len();
                    if bytes.get(place.clone()).is_some_and(|it| it.eq_ignore_ascii_case(mark)) {
                        found(index, meaning, place);
                    }
                }
            }
        }
    }

    /// A bit for each of the first places in `bytes`, which is set if a mark may start there. It
    /// has no branch to guess.
    fn places(&self, bytes: &[u8]) -> u32 {
        let slots = &self.slots[..1 << SLOT_BITS];
        let bit = |four: &[u8; 4]| u32::from(slots[hash(*four)] != 0);
        let of = |block: &[u8; BLOCK + 3]| {
            block.array_windows().rev().fold(0, |places, four| places << 1 | bit(four))
        };
        match bytes.first_chunk() {
            Some(block) => of(block),
            None => of(&std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0))),
        }
    }
}

fn slot(bytes: &[u8]) -> Option<usize> {
    bytes.first_chunk().map(|&[a, b, c]| hash([a, b, c, 0]))
}

/// Of the first three bytes, in either letter case. The factor's low zeros drop the fourth.
fn hash(four: [u8; 4]) -> usize {
    let folded = u32::from_le_bytes(four) | 0x20_20_20;
    (folded.wrapping_mul(0x9e37_7900) >> (u32::BITS - SLOT_BITS)) as usize
}
