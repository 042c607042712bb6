//! One run of ptxas, and of nvdisasm on what it made.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use analysis::local_build::{Ending, Level, LocalBuild};
use analysis::local_code::LocalCode;
use anyhow::{Context, Result, bail, ensure};
use base::Arch;
use profiles::{Format, Origin, Profile, binary};
use ptx::{Document, Function, ModuleHeader};

use super::disassembly::{Detail, disassemble};
use super::input::Input;
use super::output;
use super::tools::Tools;
use crate::cleanup::TempFolder;
use crate::process::{self, TimeLimit};

pub const FORMAT: Format = Format {
    id: "local-ptxas",
    title: "local build",
    origin: Origin::LocalBuild,
};

#[derive(Clone, Default, PartialEq, Hash)]
pub struct Options {
    /// ptxas or its folder. `None` looks for one.
    pub path: Option<PathBuf>,
    /// Replaces the file's `.target`.
    pub arch: Option<Arch>,
    /// Those that the project's own build gives to ptxas.
    pub flags: Vec<String>,
}

pub struct PtxasRun {
    pub document: Arc<Document>,
    pub scope: Scope,
    pub options: Options,
    pub depth: Depth,
}

pub enum Scope {
    /// An index into the document's modules.
    Module(usize),
    Function(Function),
}

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Depth {
    /// Generates no code, which is many times quicker.
    Errors,
    Resources,
    MachineCode,
}

impl Scope {
    pub fn modules(document: &Document) -> Vec<Self> {
        (0..document.modules().len()).map(Self::Module).collect()
    }
}

impl PtxasRun {
    pub fn input(&self) -> Input {
        match &self.scope {
            Scope::Module(_) => Input::of_module(&self.document, self.module()),
            Scope::Function(function) => Input::of_function(&self.document, function),
        }
    }

    pub fn statements(&self) -> Range<usize> {
        match &self.scope {
            Scope::Module(_) => self.module().statements.clone(),
            Scope::Function(function) => function.statements.clone(),
        }
    }

    pub fn run(&self, tools: &Tools, input: &Input, limit: &TimeLimit) -> LocalBuild {
        let mut build = LocalBuild {
            document: self.document.clone(),
            statements: if self.depth == Depth::Errors {
                0..0
            } else {
                self.statements()
            },
            is_of_module: matches!(self.scope, Scope::Module(_)),
            label: format!("ptxas {}", tools.release),
            profile: Arc::new(Profile::new(FORMAT)),
            messages: Vec::new(),
            machine_code: None,
            failure: None,
            ending: Ending::Unsuited,
        };
        if let Err(error) = self.assemble(tools, input, limit, &mut build) {
            build.failure = Some(format!("{} made no code: {error:#}.", build.label));
        }
        build
    }

    fn module(&self) -> &ModuleHeader {
        match &self.scope {
            Scope::Module(index) => &self.document.modules()[*index],
            Scope::Function(function) => self.document.module_of(function.statements.start),
        }
    }

    fn assemble(
        &self,
        tools: &Tools,
        input: &Input,
        limit: &TimeLimit,
        build: &mut LocalBuild,
    ) -> Result<()> {
        let module = self.module();
        let (version, own_target) = module
            .version
            .as_deref()
            .zip(module.target)
            .context("the text lacks `.version` or `.target`")?;
        // Profilers and settings say `sm_90` for the GPU that runs `sm_90a`.
        let wanted = self
            .options
            .arch
            .filter(|arch| arch.number > own_target.number);
        let wanted = wanted.unwrap_or(own_target);
        let target = tools
            .target_for(wanted)
            .with_context(|| tools.why_not(wanted))?;
        build.label = format!("{} for {target}", build.label);

        build.ending = Ending::Broken;
        let folder = TempFolder::new()?;
        let arch = if self.depth == Depth::Errors {
            target.virtual_name()
        } else {
            target.to_string()
        };
        let mut arguments = vec!["-v", "-arch", &arch, "in.ptx", "-o", "out.cubin"];
        arguments.extend(self.options.flags.iter().map(String::as_str));
        if self.depth != Depth::Errors {
            arguments.push("-lineinfo");
        }
        let ptxas = |text: &str, arguments: &[&str]| {
            std::fs::write(folder.path().join("in.ptx"), text)?;
            process::run(&tools.ptxas, arguments, folder.path(), limit)
        };

        let mut notes = Vec::new();
        let mut text = std::borrow::Cow::from(&input.text);
        let mut finished = ptxas(&text, &arguments)?;
        let newest = finished
            .output
            .split_once("; current version is '")
            .and_then(|(_, rest)| rest.split('\'').next());
        let has_newer_version = newest.is_some();
        if let Some(newest) = newest {
            // Most files use nothing that is new in their version.
            notes.push(format!(
                "This ptxas knows PTX up to {newest}, so it built version {version} as that."
            ));
            let (before, after) = input
                .text
                .split_once(".version")
                .context("the text lacks `.version`")?;
            text = format!("{before}.version{}", after.replacen(version, newest, 1)).into();
            finished = ptxas(&text, &arguments)?;
        }
        if finished.output.contains("Unresolved extern") {
            notes.push(
                "It was built without the external functions of its file, so linking may add \
                 registers and stack."
                    .into(),
            );
            arguments.push("--compile-only");
            finished = ptxas(&text, &arguments)?;
        }

        // A limit of the GPU holds in every version of PTX.
        let is_too_new = has_newer_version && !finished.output.contains("uses too much");
        // Today's ptxas rejects much that was right in PTX 1, and it has no preprocessor.
        let can_judge = !version.starts_with("1.") && !input.uses_macros;
        if can_judge && (finished.succeeded || !is_too_new) {
            build.messages = output::messages(
                &finished.output,
                &self.document,
                input,
                target != own_target,
            );
        }
        if !finished.succeeded {
            let errors = || {
                output::complaints(&finished.output)
                    .filter(|complaint| complaint.level == Level::Error)
            };
            let first = errors().next().context("it failed without a message")?;
            let calls_optix = output::OPTIX_CALL.is_match(&finished.output);
            let is_at_fault = errors().any(|error| error.is_files_fault(target != own_target));
            build.ending = if errors().any(|error| error.is_breakdown()) {
                Ending::Broken
            } else if can_judge && is_at_fault && !is_too_new && !calls_optix {
                Ending::Rejected
            } else {
                Ending::Unsuited
            };
            ensure!(!is_too_new, "it is too old for PTX {version}");
            ensure!(
                !calls_optix,
                "the file calls OptiX, which alone can compile it"
            );
            bail!("{}", first.text.trim_end_matches('.'));
        }

        let logs = if finished.output.is_empty() {
            Vec::new()
        } else {
            profiles::read(finished.output.as_bytes())?
        };
        let mut kernels: Vec<_> = logs.into_iter().flat_map(|log| log.kernels).collect();
        for kernel in &mut kernels {
            kernel.notes.extend_from_slice(&notes);
        }
        build.profile = Arc::new(Profile {
            kernels,
            ..Profile::new(FORMAT)
        });
        build.ending = Ending::Built;
        if self.depth != Depth::Errors {
            let code = self.machine_code(tools, input, &build.profile, folder.path(), limit);
            build.machine_code = code
                .inspect_err(|why| tracing::warn!("{} left no cubin: {why:#}", build.label))
                .ok();
        }
        Ok(())
    }

    /// From the cubin in `folder`. `log` is what ptxas said of it.
    fn machine_code(
        &self,
        tools: &Tools,
        input: &Input,
        log: &Profile,
        folder: &Path,
        limit: &TimeLimit,
    ) -> Result<LocalCode> {
        let binary = binary::read(&std::fs::read(folder.join("out.cubin"))?, "local")?;
        let cubin = binary
            .kernels
            .iter()
            .find_map(|kernel| Some(&kernel.code.as_ref()?.cubin));
        let nvdisasm = match self.depth {
            Depth::MachineCode => tools.nvdisasm.as_ref(),
            Depth::Errors | Depth::Resources => None,
        };
        let disassembly = nvdisasm.zip(cubin).and_then(|(nvdisasm, cubin)| {
            disassemble(
                nvdisasm,
                cubin,
                &cubin.outermost_functions().collect::<Vec<_>>(),
                Detail::LiveRegisters,
                folder,
                limit,
            )
            .ok()
        });
        let has_spills = log
            .kernels
            .iter()
            .any(|kernel| kernel.facts.resources.spill_store_bytes > Some(0));
        Ok(LocalCode::new(
            binary,
            disassembly.unwrap_or_default(),
            input.statements.clone(),
            &self.document,
            has_spills,
        ))
    }
}
