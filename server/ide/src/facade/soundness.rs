//! Whether the new version of a kernel may take the place of the old one.

use std::sync::Arc;

use base::Line;

use super::analysis::Analysis;
use super::check::DiagnosticItem;
use super::diff::Sides;
use crate::bugs;
use crate::compare::values::{self, Values};
use crate::compare::{KernelDiff, Version};

pub struct Soundness {
    pub new_bugs: Vec<DiagnosticItem>,
    /// The old version has their like too.
    pub old_bugs: Vec<DiagnosticItem>,
    /// Why the new version may have bugs that were not found.
    pub unchecked: Vec<String>,
    pub values: Values,
}

struct KernelBugs {
    /// Each with the code on its line.
    found: Vec<(DiagnosticItem, Option<String>)>,
    unchecked: Vec<String>,
}

impl Sides<'_> {
    /// `None` for a kernel that is only on one side.
    pub fn soundness(&self, kernel: &KernelDiff) -> Option<Soundness> {
        let (before, after) = kernel.before.zip(kernel.after)?;
        let mut old = self.before.bugs_of(before).found;
        let KernelBugs {
            mut found,
            unchecked,
        } = self.after.bugs_of(after);
        // Those on unchanged lines are paired first, so that the right ones are left as new.
        found.sort_by_key(|(new, code)| {
            !old.iter().any(|it| it.0.code == new.code && it.1 == *code)
        });
        let mut new_bugs = Vec::new();
        let mut old_bugs = Vec::new();
        for (bug, _) in found {
            match old.iter().position(|(it, _)| it.code == bug.code) {
                Some(index) => {
                    old.remove(index);
                    old_bugs.push(bug);
                }
                None => new_bugs.push(bug),
            }
        }
        Some(Soundness {
            new_bugs,
            old_bugs,
            unchecked,
            values: values::compare(before, after),
        })
    }
}

impl Analysis {
    fn bugs_of(&self, version: &Version) -> KernelBugs {
        let code = version.code.as_ref().and_then(|(view, entry)| {
            let mut texts = self.program.texts.iter();
            Some((texts.find(|it| Arc::ptr_eq(&it.view, view))?, entry))
        });
        let Some((text, entry)) = code else {
            return KernelBugs {
                found: Vec::new(),
                unchecked: vec!["Its PTX is not at hand.".into()],
            };
        };
        let (bugs, shown) = bugs::in_kernel(text, entry, self.source_lines());
        let is_in_ptx = std::ptr::eq(shown, text.view.document.rope());
        let file = self.relative(if is_in_ptx { &text.name } else { &self.path });
        let unchecked = bugs.notes(file);
        let with_code = |bug| {
            let item = DiagnosticItem::new(file, shown, bug);
            let code = Line::text_in(item.line, shown).map(|it| it.trim().to_string());
            (item, code)
        };
        KernelBugs {
            found: bugs.diagnostics.into_iter().map(with_code).collect(),
            unchecked,
        }
    }
}
