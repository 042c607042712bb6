//! The runs of ptxas on the PTX of source files.

use std::hash::BuildHasher;
use std::sync::Arc;

use analysis::compilation::Compilation;
use analysis::local_build::LocalBuilds;
use rustc_hash::FxBuildHasher;

use crate::cuda::{self, Assembly, Depth, Options};
use crate::jobs::{Activity, Job, Queue};

/// Compiled PTX that ptxas is to run on and has not yet.
#[derive(Clone)]
pub struct PendingAssembly {
    compilation: Arc<Compilation>,
    options: Options,
    depth: Depth,
}

impl PendingAssembly {
    /// `None` if ptxas has run on it in this way.
    pub fn new(compilation: &Arc<Compilation>, options: Options, depth: Depth) -> Option<Self> {
        let pending = Self {
            compilation: compilation.clone(),
            options,
            depth,
        };
        (compilation.assembled_with != Some(pending.way())).then_some(pending)
    }

    pub(super) fn submit(&self, queue: &Queue) -> Job<LocalBuilds> {
        let source = self.compilation.sources[0].file.path.clone();
        let own = self.clone();
        let work = move || cuda::build_compiled(&own.compilation, &own.options, own.depth);
        let key = (self.assembly(), self.depth);
        queue.submit(Activity::Assembling(Some(source)), key, work)
    }

    /// A compilation is made anew when its headers change, and keeps its document.
    pub(super) fn is_for(&self, compilation: &Compilation) -> bool {
        Arc::ptr_eq(&self.compilation.document, &compilation.document)
    }

    pub(super) fn complete(&self, compilation: &Compilation, builds: LocalBuilds) -> Compilation {
        Compilation {
            builds: Some(builds),
            assembled_with: Some(self.way()),
            ..compilation.clone()
        }
    }

    fn way(&self) -> u64 {
        FxBuildHasher.hash_one((&self.options, self.depth))
    }

    fn assembly(&self) -> Assembly {
        Assembly {
            document: self.compilation.document.clone(),
            options: self.options.clone(),
        }
    }
}

impl PartialEq for PendingAssembly {
    fn eq(&self, other: &Self) -> bool {
        self.is_for(&other.compilation)
            && (&self.options, self.depth) == (&other.options, other.depth)
    }
}

/// A save of a header leaves the PTX of most of its includers as it was, and ptxas need not run
/// on those again. `None` if anything differs, or if ptxas made no code.
pub fn with_builds_of(new: &Compilation, old: &Compilation) -> Option<Compilation> {
    let builds = &old.builds.as_ref()?.builds;
    let is_built = !builds.is_empty() && builds.iter().all(|it| it.failure.is_none());
    let is_same = (&new.ptxas, &new.ptxas_options) == (&old.ptxas, &old.ptxas_options)
        && new.document.rope() == old.document.rope();
    (is_built && is_same).then(|| Compilation {
        document: old.document.clone(),
        builds: old.builds.clone(),
        assembled_with: old.assembled_with,
        predictions: old.predictions.clone(),
        ..new.clone()
    })
}
