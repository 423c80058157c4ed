//! A search for hundreds of short literals at once, which takes microseconds to set up.

use std::ops::Range;

/// Few enough slots to stay in the processor's cache, and enough that nearly all are empty.
const SLOT_BITS: u32 = 16;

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
        marks.sort_by_cached_key(|(mark, _)| mark.first_chunk().map(slot));
        let mut slots = vec![0; 1 << SLOT_BITS];
        for ((mark, _), number) in marks.iter().zip(1..=u16::MAX) {
            if let Some(first @ 0) = mark.first_chunk().map(|start| &mut slots[slot(start)]) {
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
        let slots = &self.slots[..1 << SLOT_BITS];
        let mut starts = bytes.array_windows().enumerate();
        while let Some((at, start)) = starts.find(|(_, start)| slots[slot(start)] != 0) {
            let first = slots[slot(start)] - 1;
            for (index, (mark, meaning)) in self.marks.iter().enumerate().skip(first.into()) {
                if mark.first_chunk().map(slot) != Some(slot(start)) {
                    break;
                }
                if bytes.get(at..at + mark.len()).is_some_and(|it| it.eq_ignore_ascii_case(mark)) {
                    found(index, meaning, at..at + mark.len());
                }
            }
        }
    }
}

fn slot(&[a, b, c]: &[u8; 3]) -> usize {
    let folded = u32::from_le_bytes([a, b, c, 0]) | 0x20_20_20;
    (folded.wrapping_mul(0x9e37_79b1) >> (u32::BITS - SLOT_BITS)) as usize
}
