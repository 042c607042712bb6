//! One text of the file, compiled, assembled and modelled.

use std::cell::OnceCell;
use std::sync::Arc;

use analysis::catalog::Catalog;
use analysis::compilation::{Compilation, Compiled, SourceCode};
use analysis::estimate::{KernelModel, NoEstimate, declare_parameters};
use analysis::kernel::BlockShape;
use analysis::local_build::Level;
use analysis::selection::{Choice, Subject, select};
use anyhow::{Result, bail};
use base::{Line, names};
use model::code::ptx::{Modules, add_tables, lower};
use model::code::{Instruction, KernelCode};
use ptx::{Document, Function};
use source::Definition;
use workspace::jobs::Queue;
use workspace::{Trial, TrialBuild};

use super::reasons;
use crate::facade::{Effort, completing};
use crate::program::Program;
use crate::{Settings, View, estimates};

pub struct Builder<'a> {
    pub trials: Vec<Trial>,
    pub settings: &'a Arc<Settings>,
    pub queue: &'a Queue,
}

pub struct Build {
    pub text: String,
    pub instances: Vec<Instance>,
    /// Of the compiler and of ptxas.
    pub warnings: Vec<String>,
}

/// The command, and the signature. A symbol in an unnamed namespace differs from build to build.
pub type InstanceKey = (usize, String);

/// A compiled kernel with code from the file.
pub struct Instance {
    pub key: InstanceKey,
    pub entry: Function,
    pub view: Arc<View>,
    pub compiled: Arc<Compiled>,
    ptx: OnceCell<Option<KernelCode>>,
}

impl Builder<'_> {
    pub fn build(&self, text: String) -> Result<Build> {
        let mut instances = Vec::new();
        let mut warnings = Vec::new();
        for (index, trial) in self.trials.iter().enumerate() {
            let built = trial.build(&text, self.queue)?;
            warnings.extend(built.warnings.iter().cloned());
            for own in self.program_of(built).texts {
                let Some(compiled) = &own.compiled else {
                    continue;
                };
                warnings.extend(ptxas_warnings(&own.view)?);
                instances.extend(own.entries().map(|entry| Instance {
                    key: (index, names::signature(&entry.name).into()),
                    entry: entry.clone(),
                    view: own.view.clone(),
                    compiled: compiled.clone(),
                    ptx: OnceCell::new(),
                }));
            }
        }
        Ok(Build {
            text,
            instances,
            warnings,
        })
    }

    /// On a block that the kernel was not written for, even a sound edit changes its results.
    fn settings_for(&self, compilation: &Compilation) -> Arc<Settings> {
        let mut settings = Settings::clone(self.settings);
        let entries = compilation.document.functions().iter();
        for entry in entries.filter(|it| it.is_entry && self.settings.block_size.is_none()) {
            if let Some(block) = compilation.unit.likely_block(&entry.name) {
                let chosen = settings.kernel_blocks.entry(entry.name.clone());
                chosen.or_insert(BlockShape(block));
            }
        }
        Arc::new(settings)
    }

    fn program_of(&self, built: TrialBuild) -> Program {
        let settings = self.settings_for(&built.compilation);
        program_of(&[built], &settings)
    }
}

/// The builds are of one text, and there is at least one. This waits for ptxas.
pub fn program_of(builds: &[TrialBuild], settings: &Arc<Settings>) -> Program {
    let source = &builds[0].source;
    let subject = Subject::Source {
        path: source.path.clone(),
        text: source.text.as_str().into(),
    };
    let mut catalog = Catalog::default();
    let code = SourceCode {
        compilations: builds.iter().map(|it| it.compilation.clone()).collect(),
        saved: Some(source.clone()),
        ..SourceCode::default()
    };
    catalog.code.insert(source.path.clone(), code);
    let selection = select(&catalog, &subject, &Choice::default());
    let mut program = Program::new(selection, settings);
    completing::complete(&mut program, |_| true, Effort::Always);
    let all = estimates::Wanted {
        kernel: None,
        with_measured: true,
    };
    estimates::complete(&mut program, &catalog, all);
    program
}

/// With the contents of its tables, as a comparison of results needs it.
pub fn code_with_tables(document: &Document, entry: &Function) -> Option<KernelCode> {
    let modules = Modules::new(document);
    let mut code = lower(&modules, entry).ok()?;
    add_tables(&mut code, &modules, entry);
    declare_parameters(&mut code, &entry.name, Some((document, entry)));
    Some(code)
}

/// Without ptxas nothing is known of spills, so that is an error.
fn ptxas_warnings(view: &View) -> Result<Vec<String>> {
    let builds = &view.builds;
    let messages = builds.messages(&view.document);
    let error = messages
        .iter()
        .find(|it| it.level == Level::Error)
        .map(|it| &it.text);
    let failure = builds
        .builds
        .iter()
        .find_map(|build| build.failure.as_ref());
    if let Some(cause) = error.or(failure).or(builds.unavailable.as_ref()) {
        bail!("{cause}");
    }
    if builds.is_too_large {
        bail!("its PTX is too large for ptxas");
    }
    let warnings = messages.into_iter().filter(|it| it.level == Level::Warning);
    Ok(warnings.map(|it| it.text).collect())
}

impl Build {
    pub fn instance(&self, key: &InstanceKey) -> Option<&Instance> {
        self.instances.iter().find(|it| it.key == *key)
    }

    /// All instances of the kernel that this is one of.
    pub fn siblings<'a>(&'a self, own: &'a Instance) -> Vec<&'a Instance> {
        let is_sibling = |other: &&Instance| match own.definition() {
            Some(_) => other.definition() == own.definition(),
            None => other.key == own.key,
        };
        self.instances.iter().filter(is_sibling).collect()
    }
}

impl Instance {
    pub fn symbol(&self) -> &Arc<str> {
        &self.entry.name
    }

    /// `None` for a kernel of another file, or of a macro.
    pub fn definition(&self) -> Option<&Definition> {
        self.compiled.kernel(self.symbol())?.definition.as_ref()
    }

    /// Its PTX, which names its arrays and keeps all that the source computes.
    pub fn ptx(&self) -> Result<&KernelCode, String> {
        let lowered = || code_with_tables(&self.view.document, &self.entry);
        let code = self.ptx.get_or_init(lowered).as_ref();
        code.ok_or_else(|| "its PTX cannot be read".into())
    }

    pub fn model(&self) -> Result<&KernelModel, String> {
        let cause = match self.view.estimates.of(&self.view.document, &self.entry) {
            Some(Ok(model)) => return Ok(model),
            Some(Err(NoEstimate::Stopped(stop, place))) => {
                reasons::stop(*stop, self.lines_at(place.statement).first().copied())
            }
            Some(Err(NoEstimate::NoGpu | NoEstimate::OtherArchitecture(_))) => {
                "no known GPU runs its code".into()
            }
            _ => "its code or its launch cannot be modelled".into(),
        };
        Err(format!("its time cannot be estimated: {cause}"))
    }

    pub fn spilled_bytes(&self) -> u64 {
        let kernel = self.view.kernel(&self.entry);
        kernel.facts.resources.spill_store_bytes.unwrap_or(0)
    }

    /// Those of the file, the innermost first.
    pub fn lines_of(&self, instruction: &Instruction) -> Vec<Line> {
        self.lines_at(instruction.place.statement)
    }

    /// Whether another build of it has the same instructions on the same arrays.
    pub fn has_same_code(&self, other: &Self) -> bool {
        let (Ok(own), Ok(other)) = (self.ptx(), other.ptx()) else {
            return false;
        };
        let is_same = |(a, b): (&Instruction, &Instruction)| {
            (a.class, a.guard, &a.effects, &a.control) == (b.class, b.guard, &b.effects, &b.control)
        };
        own.resources == other.resources
            && own.instructions().len() == other.instructions().len()
            && own
                .instructions()
                .iter()
                .zip(other.instructions())
                .all(is_same)
    }

    fn lines_at(&self, statement: Option<usize>) -> Vec<Line> {
        let statement = statement.map(|index| self.view.document.statement(index));
        statement.map_or_else(Vec::new, |it| self.compiled.source.lines_of(&it))
    }
}
