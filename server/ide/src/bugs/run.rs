//! Runs the checks on the kernels of one file, within a bound on their work.

use std::sync::{Arc, Weak};

use analysis::attribution::Attribution;
use analysis::estimate::{GivenLaunch, declare_parameters};
use analysis::kernel::Kernel;
use base::{FrontEnd, cancellation};
use model::checks::{self, Checked, USUAL_WORK};
use model::code::KernelCode;
use model::code::ptx::{Modules, Unreadable, VariableIndex, lower};
use model::dry_run::WORK_PER_MILLISECOND;
use parking_lot::Mutex;
use ptx::{Document, Function};
use rustc_hash::FxHashMap;

use crate::estimates::request::given_launch;
use crate::launch_choice;
use crate::program::Text;
use crate::settings::Settings;

/// Of a text whose kernels are all checked, as far as the work allows.
const MAX_STATEMENTS: usize = 100_000;
const FILE_WORK: u64 = 3000 * WORK_PER_MILLISECOND;
/// A large file is a library's, and is opened or checked for its syntax.
const LARGE_FILE_WORK: u64 = 50 * WORK_PER_MILLISECOND;
const THOROUGH_WORK: u64 = 20 * USUAL_WORK;
/// Parsing and lowering.
const STATEMENT_WORK: u64 = 10_000;

/// What was found in the kernels of one open file, for as long as their PTX and launch stay.
#[derive(Default)]
pub struct Cache(Mutex<Vec<Entry>>);

struct Entry {
    document: Weak<Document>,
    header: usize,
    given: GivenLaunch,
    outcome: Arc<Outcome>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Runs {
    /// No kernel is run.
    Cached,
    All,
    /// For one kernel that is asked about, whose blocks are followed for longer.
    Thorough,
}

pub struct Outcome {
    pub code: KernelCode,
    pub checked: Checked,
}

pub enum Skipped {
    TooMuchWork,
    /// Its errors are told elsewhere.
    Broken,
}

pub struct Runner<'a> {
    cache: &'a Cache,
    runs: Runs,
    spent: u64,
    /// By the document's address.
    variables: FxHashMap<*const Document, Arc<VariableIndex>>,
}

pub fn is_large(document: &Document) -> bool {
    document.statement_count() > MAX_STATEMENTS
}

impl<'a> Runner<'a> {
    pub fn new(cache: &'a Cache, runs: Runs) -> Self {
        cache.0.lock().retain(|it| it.document.strong_count() > 0);
        Self {
            cache,
            runs,
            spent: 0,
            variables: FxHashMap::default(),
        }
    }

    /// Takes the work of reading a kernel from what is left, if that is enough.
    pub fn admits(&mut self, document: &Document, entry: &Function) -> bool {
        let most = if is_large(document) {
            LARGE_FILE_WORK
        } else {
            FILE_WORK
        };
        let spent = self.spent + STATEMENT_WORK * entry.statements.len() as u64;
        if spent <= most {
            self.spent = spent;
        }
        spent <= most
    }

    pub fn check(
        &mut self,
        text: &Text,
        entry: &Function,
        kernel: &Kernel,
    ) -> Result<Arc<Outcome>, Skipped> {
        let document = &text.view.document;
        let given = launch_of(text, entry, kernel);
        let is_own = |it: &Entry| {
            it.document.as_ptr() == Arc::as_ptr(document) && it.header == entry.statements.start
        };
        let known = {
            let mut entries = self.cache.0.lock();
            entries.retain(|it| !is_own(it) || it.given == given);
            let own = entries.iter().find(|it| is_own(it));
            own.map(|it| it.outcome.clone())
        };
        let outcome = match known {
            Some(outcome) => outcome,
            None if self.runs == Runs::Cached => return Err(Skipped::TooMuchWork),
            None => {
                let outcome = Arc::new(self.run(document, entry, &given)?);
                self.cache.0.lock().push(Entry {
                    document: Arc::downgrade(document),
                    header: entry.statements.start,
                    given,
                    outcome: outcome.clone(),
                });
                outcome
            }
        };
        self.spent += outcome.checked.work;
        Ok(outcome)
    }

    fn run(
        &mut self,
        document: &Document,
        entry: &Function,
        given: &GivenLaunch,
    ) -> Result<Outcome, Skipped> {
        let variables = self.variables.entry(document).or_default();
        let modules = Modules::with_index(document, variables.clone());
        let mut code = lower(&modules, entry).map_err(|cause| match cause {
            Unreadable::TooLong => Skipped::TooMuchWork,
            Unreadable::SyntaxError => Skipped::Broken,
        })?;
        declare_parameters(&mut code, &entry.name, Some((document, entry)));
        let is_cancelled = || {
            cancellation::checkpoint();
            false
        };
        let work = match self.runs {
            Runs::Thorough => THOROUGH_WORK,
            _ => USUAL_WORK,
        };
        let checked = checks::check(&code, &given.for_checks(&code), work, &is_cancelled);
        Ok(Outcome { code, checked })
    }
}

/// A profile of several launches, or of earlier code, tells no launch that this code is sure to
/// get. Nor does an editor's setting, which is for all kernels of a workspace.
fn launch_of(text: &Text, entry: &Function, kernel: &Kernel) -> GivenLaunch {
    let view = &text.view;
    let is_doubted =
        |it: &Attribution| it.doubt.is_some() || it.record.facts.launch.launches_differ;
    let records = view.evidence.records(&entry.name);
    let mut settings = Settings::clone(&view.settings);
    let mut assumed = launch_choice::assumptions(view, entry);
    if FrontEnd::current() == FrontEnd::Editor {
        settings.grid_size = None;
        assumed.block = None;
        assumed.dynamic_shared_bytes = None;
    }
    let has_setting = view.settings.block_size.is_some() || view.settings.dynamic_shared.is_some();
    if !has_setting && !records.iter().any(is_doubted) {
        return given_launch(kernel, None, Some((text, entry)), &settings);
    }
    let sure: Vec<_> = records
        .iter()
        .filter(|it| !is_doubted(it))
        .cloned()
        .collect();
    let place = Some((&*view.document, entry));
    let kernel = Kernel::new(entry.name.clone(), place, &sure, &assumed, None);
    given_launch(&kernel, None, Some((text, entry)), &settings)
}
