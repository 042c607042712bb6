//! Which source files have their PTX looked for again in a round.
//!
//! That takes hundreds of calls to the system for each. So with many files open, all are read only
//! after an event. Otherwise those are that a job was about, those in view, and a few others in
//! turn.

use std::path::{Path, PathBuf};

use analysis::selection::CodeChoice;
use rustc_hash::FxHashMap;

/// The files that the user has looked at last, and as many of the others.
const POLLED_FILES: usize = 4;

#[derive(Default)]
pub struct Schedule {
    /// The files that are up to date, as far as anybody has told.
    current: FxHashMap<PathBuf, LastRead>,
    reads: u64,
}

struct LastRead {
    choice: CodeChoice,
    number: u64,
    is_polled: bool,
}

impl Schedule {
    pub fn is_due(&self, path: &Path, choice: &CodeChoice) -> bool {
        let last = self.current.get(path);
        last.is_none_or(|last| last.is_polled || last.choice != *choice)
    }

    pub fn note_read(&mut self, path: &Path, choice: &CodeChoice, has_changed: bool) {
        // No event told of this change, and it may be in a header that others include too.
        if has_changed && self.current.get(path).is_some_and(|last| last.is_polled) {
            self.forget_all();
        }
        self.reads += 1;
        let read = LastRead {
            choice: choice.clone(),
            number: self.reads,
            is_polled: false,
        };
        self.current.insert(path.into(), read);
    }

    /// `open` has those first that the user has looked at last.
    pub fn poll<'a>(&mut self, open: impl Iterator<Item = &'a Path>) {
        let known = open.filter_map(|path| Some((self.current.get(path)?.number, path)));
        let mut known: Vec<_> = known.collect();
        if let Some(others) = known.get_mut(POLLED_FILES..) {
            others.sort_unstable();
        }
        for (_, path) in known.into_iter().take(2 * POLLED_FILES) {
            if let Some(last) = self.current.get_mut(path) {
                last.is_polled = true;
            }
        }
    }

    pub fn forget(&mut self, path: &Path) {
        self.current.remove(path);
    }

    pub fn forget_all(&mut self) {
        self.current.clear();
    }

    pub fn retain(&mut self, is_open: impl Fn(&Path) -> bool) {
        self.current.retain(|path, _| is_open(path));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_poll_takes_the_files_in_view_and_others_in_turn_until_one_has_changed() {
        let paths: Vec<_> = (0..100).map(|it| PathBuf::from(it.to_string())).collect();
        let choice = CodeChoice::default();
        let mut schedule = Schedule::default();
        let mut round = |changed: Option<usize>| {
            schedule.poll(paths.iter().map(PathBuf::as_path));
            let mut read = Vec::new();
            for (index, path) in paths.iter().enumerate() {
                if schedule.is_due(path, &choice) {
                    schedule.note_read(path, &choice, changed == Some(index));
                    read.push(index);
                }
            }
            read
        };
        assert_eq!(round(None).len(), 100);
        assert_eq!(round(None), [0, 1, 2, 3, 4, 5, 6, 7]);
        assert_eq!(round(None), [0, 1, 2, 3, 8, 9, 10, 11]);
        assert_eq!(round(Some(0)).len(), 100);
    }
}
