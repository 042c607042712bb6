//! `diff`: the verdict on each kernel of two versions, and what the gates find.

use std::path::Path;

use anyhow::Result;
use base::Control;

use super::analysis::Analysis;
use crate::compare::gate::{Gate, Outcome};
use crate::compare::{self, Detail, KernelDiff, Version};

/// Two versions of a file. The differences borrow from it.
pub struct Sides<'a> {
    pub(super) before: &'a Analysis,
    pub(super) after: &'a Analysis,
    versions: [Vec<Version>; 2],
}

#[derive(Default)]
pub struct DiffOptions<'a> {
    /// The one kernel to compare, by its name on either side.
    pub kernel: Option<&'a str>,
    /// Kernels that were renamed: the old name and the new.
    pub renames: Vec<(&'a str, &'a str)>,
    pub gates: &'a [Gate],
    /// How much time may grow, as a share, before its gate fails.
    pub tolerance: f64,
    /// How many kernels keep their unchanged lines too.
    pub whole_kernels: usize,
}

pub struct Differences<'a> {
    pub kernels: Vec<KernelDiff<'a>>,
    pub gates: Vec<Outcome>,
    pub notes: Vec<String>,
}

impl<'a> Sides<'a> {
    pub fn new(before: &'a Analysis, after: &'a Analysis) -> Self {
        let versions = |side: &Analysis| compare::with_all_copies(side.program.versions(|_| true));
        Self {
            before,
            after,
            versions: [versions(before), versions(after)],
        }
    }

    /// What is missing or doubtful on either side.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for side in [self.before, self.after] {
            notes.extend(side.notes());
            let mut texts = side.program.texts.iter();
            if let Some(cause) = texts.find_map(|text| text.view.builds.breakdown()) {
                notes.push(format!("{}: {cause}", side.relative(&side.path).display()));
            }
        }
        notes
    }

    pub fn diff(&self, options: &DiffOptions) -> Result<Differences<'_>> {
        let before = &self.before.program;
        let after = &self.after.program;
        let mut renames = Vec::new();
        for (old, new) in &options.renames {
            renames.push([before.find_kernel(old)?, after.find_kernel(new)?]);
        }
        let [old, new] = &self.versions;
        let mut notes = Vec::new();
        let mut detail = Detail::Lines(options.whole_kernels);
        if self.is_too_long_for(options) {
            detail = Detail::Figures;
            notes.push(
                "there is much code and no gate needs its findings, so those are not compared"
                    .into(),
            );
        }
        let mut kernels = compare::diff(old, new, &renames, detail, &after.progress);
        if !kernels.iter().any(KernelDiff::is_paired) {
            notes.push(format!(
                "no kernel is on both sides. Name a renamed one with {} OLD=NEW",
                Control::Pair
            ));
        }
        if let Some(wanted) = options.kernel {
            let name = after
                .find_kernel(wanted)
                .or_else(|problem| before.find_kernel(wanted).map_err(|_| problem))?;
            kernels.retain(|kernel| {
                let mut versions = kernel.before.iter().chain(&kernel.after);
                versions.any(|version| *version.item.name == name)
            });
        }
        let check = |gate: &Gate| gate.check(&kernels, options.tolerance);
        let mut gates: Vec<_> = options.gates.iter().map(check).collect();
        if let Some(shared) = self.shared_profile() {
            let shared = self.after.relative(shared).display();
            let remedy = format!(
                "Give each side a folder of its own, or use {}",
                Control::NoDiscovery
            );
            notes.push(format!("both sides have the figures of {shared}. {remedy}"));
            for outcome in &mut gates {
                outcome.checked = 0;
            }
        }
        Ok(Differences {
            kernels,
            gates,
            notes,
        })
    }

    /// Whether only gates on resources wait for a comparison of lines that would take seconds.
    fn is_too_long_for(&self, options: &DiffOptions) -> bool {
        const MAX_STATEMENTS: usize = 50_000;
        let entries = self.after.program.entries();
        !options.gates.is_empty()
            && options.kernel.is_none()
            && !options.gates.iter().any(|gate| gate.needs_code())
            && entries.map(|(_, it)| it.statements.len()).sum::<usize>() > MAX_STATEMENTS
    }

    /// A profile that was found for both files would be held against itself.
    fn shared_profile(&self) -> Option<&Path> {
        if self.before.path == self.after.path {
            return None;
        }
        let used = |side: &'a Analysis| {
            let used = side.program.candidates().filter(|it| it.is_used);
            used.map(|it| &*it.recording.path)
        };
        used(self.before).find(|path| used(self.after).any(|other| other == *path))
    }
}
