//! What a source file says of the launch of each compiled kernel: its `<<<…>>>`, its comment, or
//! Triton's metadata.

use std::path::Path;
use std::sync::Arc;

use base::Line;
use profiles::{Facts, Format, KernelRecord, LaunchFacts, Origin, ResourceFacts};
use ptx::syntax::Syntax;
use rustc_hash::FxHashMap;
use source::{Definition, cuda};

use super::warp_arrays;
use crate::attribution::Attribution;
use crate::compilation::{Compilation, Compiled, CompiledKernel, Declared, Gap, SavedSource};
use crate::evidence::KernelEvidence;
use crate::kernel::AssumedLaunch;

const LAUNCH: Format = Format {
    id: "source-launch",
    title: "the launch",
    origin: Origin::Source,
};

pub fn kernels(
    compiled: &Compiled,
    saved: &SavedSource,
    gaps: &mut Vec<Gap>,
) -> FxHashMap<Arc<str>, KernelEvidence> {
    let compilation = &compiled.compilation;
    let mut kernels = FxHashMap::default();
    for kernel in &compiled.kernels {
        let mut declared = declared(compiled, kernel, saved, gaps);
        let records = match compilation.configuration() {
            Some(configuration) => configuration.records.clone(),
            None if saved.has_extension("py") => {
                Vec::from_iter(add_python_launch(&mut declared, compiled, kernel))
            }
            None => {
                declared.arrays = compilation.unit.shared_arrays(&kernel.symbol);
                declared.division_lines = compilation.unit.division_lines(&kernel.symbol);
                declared.launches = compilation.unit.launches_of(&kernel.symbol);
                Vec::from_iter(launch_record(
                    compilation,
                    &kernel.symbol,
                    &declared.launches,
                ))
            }
        };
        kernels.insert(
            kernel.symbol.clone(),
            KernelEvidence {
                records,
                declared,
                ..KernelEvidence::default()
            },
        );
    }
    kernels
}

/// From its cache's entry, else from its text.
fn add_python_launch(
    declared: &mut Declared,
    compiled: &Compiled,
    kernel: &CompiledKernel,
) -> Option<Attribution> {
    let compilation = &compiled.compilation;
    let outline = compiled.source.file.python()?;
    if let Some(own) = kernel
        .definition
        .as_ref()
        .and_then(|it| outline.kernel_at(it.name_line))
    {
        declared.launches.known = own.launch.clone();
        let entry = compilation
            .document
            .functions_named(&kernel.symbol)
            .next()?;
        if base::names::is_warps(&kernel.symbol) {
            declared.fields = warp_arrays::fields(own, &compilation.document, entry);
        }
    }
    let mut recorded = compilation.cache_entry()?.launches.iter();
    let (_, launch) = recorded.find(|(symbol, _)| **symbol == *kernel.symbol)?;
    declared.launches.known = launch.clone();
    Some(record_of(&kernel.symbol, launch, &compilation.path))
}

fn launch_record(
    compilation: &Compilation,
    symbol: &str,
    launches: &cuda::Launches,
) -> Option<Attribution> {
    let &(file, line) = launches.sites.first()?;
    let place = place(&compilation.sources[file].file.path, line);
    Some(record_of(symbol, &launches.known, Path::new(&place)))
}

fn record_of(symbol: &str, launch: &cuda::Launch, place: &Path) -> Attribution {
    let facts = Facts {
        resources: ResourceFacts {
            dynamic_shared_bytes: launch.shared_bytes,
            ..ResourceFacts::default()
        },
        launch: LaunchFacts {
            block_size: launch.block.map(|block| block.iter().product()),
            block_shape: launch.block,
            ..LaunchFacts::default()
        },
        ..Facts::default()
    };
    let record = KernelRecord {
        name: symbol.into(),
        facts,
        ..KernelRecord::default()
    };
    Attribution::certain(place, LAUNCH, record)
}

fn declared(
    compiled: &Compiled,
    kernel: &CompiledKernel,
    saved: &SavedSource,
    gaps: &mut Vec<Gap>,
) -> Declared {
    let Some((file, definition)) = definition_of(compiled, kernel, saved) else {
        return Declared::default();
    };
    let parameter_names = parameter_names(&compiled.compilation, &kernel.symbol, definition);
    let Some((line, text)) = &definition.comment else {
        return Declared {
            parameter_names,
            ..Declared::default()
        };
    };
    let place = place(file, *line);
    let comment =
        match AssumedLaunch::from_comment(text).map(|it| with_indexes(it?, &parameter_names)) {
            Some(Err(mistake)) => {
                let gap = Gap::BadComment(place, mistake);
                if !gaps.contains(&gap) {
                    gaps.push(gap);
                }
                None
            }
            parsed => parsed.and_then(Result::ok).map(|launch| (place, launch)),
        };
    Declared {
        comment,
        parameter_names,
        ..Declared::default()
    }
}

/// Triton compiles nothing for a new comment, so that is read from the file as it is saved.
fn definition_of<'a>(
    compiled: &'a Compiled,
    kernel: &'a CompiledKernel,
    saved: &'a SavedSource,
) -> Option<(&'a Path, &'a Definition)> {
    let only_namesake = |file: &'a SavedSource, name: &str| {
        let mut namesakes = file
            .definitions()
            .into_iter()
            .filter(|definition| definition.name == name);
        match (namesakes.next(), namesakes.next()) {
            (Some(only), None) => Some((&*file.path, only)),
            _ => None,
        }
    };
    match &kernel.definition {
        Some(own) => only_namesake(saved, &own.name).or(Some((&saved.path, own))),
        None => {
            let name = cuda::bare_name(&kernel.symbol);
            let files = compiled
                .compilation
                .sources
                .iter()
                .map(|source| &*source.file);
            files
                .filter(|file| file.text.contains(&name))
                .find_map(|file| only_namesake(file, &name))
        }
    }
}

/// A parameter pack or Triton's specialisation makes the PTX's parameters other than the source's.
fn parameter_names(
    compilation: &Compilation,
    symbol: &str,
    definition: &Definition,
) -> Vec<String> {
    let configuration = compilation.configuration();
    if let Some(names) = configuration.and_then(|it| it.parameters.clone()) {
        return names;
    }
    let header = compilation
        .document
        .functions_named(symbol)
        .next()
        .map(|entry| entry.statements.start);
    let count =
        header.and_then(
            |index| match &*compilation.document.statement(index).syntax_alone() {
                Syntax::Function(signature) => Some(signature.parameters.len()),
                _ => None,
            },
        );
    let expected = definition.parameters.len() + configuration.map_or(0, |it| it.added_parameters);
    if count == Some(expected) {
        definition.parameters.clone()
    } else {
        Vec::new()
    }
}

fn with_indexes(mut launch: AssumedLaunch, names: &[String]) -> Result<AssumedLaunch, String> {
    for argument in launch
        .arguments
        .iter_mut()
        .filter(|it| it.parameter.parse::<usize>().is_err())
    {
        let index = names.iter().position(|name| *name == argument.parameter);
        let unknown = || {
            format!(
                "the compiled kernel has no parameter that is known as {}",
                argument.parameter
            )
        };
        argument.parameter = index.ok_or_else(unknown)?.to_string();
    }
    Ok(launch)
}

fn place(file: &Path, line: Line) -> String {
    format!("{}:{line}", file.file_name().unwrap_or_default().display())
}
