//! Carries the edits of one fix after another back to the text that the first was made on.

use source::cuda::edits::Edit;

#[derive(Default)]
pub struct History {
    /// In the first text, in order and apart. Each has the number of the fix that last changed it.
    pub edits: Vec<(usize, Edit)>,
}

impl History {
    /// `edits` count in `present`, the text after all earlier fixes.
    pub fn add(&mut self, fix: usize, present: &str, edits: &[Edit]) {
        let mut edits = edits.to_vec();
        edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
        let mut present = present.to_string();
        // From the end, so that the places of the others stay.
        for edit in edits.iter().rev() {
            self.add_one(fix, &present, edit);
            present.replace_range(edit.range.clone(), &edit.text);
        }
    }

    /// An edit takes in the earlier ones that it touches.
    fn add_one(&mut self, fix: usize, present: &str, edit: &Edit) {
        let mut whole = edit.range.clone();
        let mut growth = 0;
        let mut growth_before = 0;
        let mut touched = 0..0;
        for (index, (_, earlier)) in self.edits.iter().enumerate() {
            let start = earlier.range.start.saturating_add_signed(growth);
            let end = start + earlier.text.len();
            if start > edit.range.end {
                break;
            }
            growth += earlier.text.len() as isize - earlier.range.len() as isize;
            touched.end = index + 1;
            if end < edit.range.start {
                growth_before = growth;
                touched.start = index + 1;
            } else {
                whole = whole.start.min(start)..whole.end.max(end);
            }
        }
        let before = &present[whole.start..edit.range.start];
        let after = &present[edit.range.end..whole.end];
        let merged = Edit {
            range: whole.start.saturating_add_signed(-growth_before)
                ..whole.end.saturating_add_signed(-growth),
            text: format!("{before}{}{after}", edit.text),
        };
        self.edits.splice(touched, [(fix, merged)]);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use source::cuda::edits::apply;

    use super::*;

    proptest! {
        #[test]
        fn all_edits_at_once_give_the_last_text(
            steps in prop::collection::vec((0..40_usize, 0..4_usize, "[A-Z]{0,4}"), 0..12),
        ) {
            let first = "abcdefghijklmnopqrstuvwxyz";
            let mut present = first.to_string();
            let mut history = History::default();
            for (fix, (start, length, text)) in steps.into_iter().enumerate() {
                let range = start.min(present.len())..(start + length).min(present.len());
                let edits = [Edit { range, text }];
                history.add(fix, &present, &edits);
                present = apply(&present, &edits).unwrap();
            }
            let edits: Vec<_> = history.edits.into_iter().map(|(_, edit)| edit).collect();
            prop_assert_eq!(apply(first, &edits), Some(present));
        }
    }
}
