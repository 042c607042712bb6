//! Different kernels that a profile calls by one name, or by none.

use rustc_hash::FxHashMap;

use crate::{KernelRecord, Profile};

/// Whether a table had no room for the whole name.
pub fn is_cut(name: &str) -> bool {
    name.ends_with('…') || name.ends_with("...")
}

/// For a paste that has lost its heading. It is no identifier, so it fits no kernel's code.
pub fn unnamed_kernel(number: usize) -> String {
    format!("(kernel {number})")
}

impl Profile {
    /// For a table in which each record is a kernel. `remedy` tells how to get whole names.
    pub(crate) fn note_names_cut_alike(&mut self, remedy: &str) {
        note_all(&mut self.kernels, |record, count| {
            let note = format!("The table has cut {count} rows to this name. {remedy}");
            is_cut(&record.name).then_some(note)
        });
    }
}

/// `note` gets each record that shares its name and architecture, and how many do.
pub fn note_all(
    records: &mut [KernelRecord],
    note: impl Fn(&KernelRecord, usize) -> Option<String>,
) {
    let mut counts = FxHashMap::<_, usize>::default();
    for record in records.iter() {
        *counts
            .entry((record.name.clone(), record.arch))
            .or_default() += 1;
    }
    for record in records {
        let count = counts[&(record.name.clone(), record.arch)];
        if count > 1 {
            let note = note(record, count);
            record.notes.extend(note);
        }
    }
}
