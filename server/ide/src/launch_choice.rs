//! What the user says of one kernel's launch: in the editor, in a comment above it, and in the
//! general settings.

use std::collections::BTreeMap;
use std::ops::Range;

use analysis::kernel::{Argument, AssumedLaunch, Assumptions, OwnLaunch};
use base::Line;
use model::predict::short_parameter_name;
use ptx::syntax::{Syntax, Variable};
use ptx::{Document, Function};

use super::{View, words};

/// Compilers put a comment of their own above a kernel, and a user's may stand above that.
const MAX_LINES_ABOVE: usize = 4;
const MAX_COMMENT_BYTES: usize = 4096;

struct Comment {
    line: Line,
    launch: Result<AssumedLaunch, String>,
}

/// The kernel's own choices come before the general settings.
pub fn assumptions(view: &View, entry: &Function) -> Assumptions {
    let chosen = view
        .settings
        .kernel_blocks
        .get(&entry.name)
        .map(|&block| OwnLaunch {
            source: "your choice for this kernel".into(),
            launch: AssumedLaunch {
                block: Some(block),
                ..AssumedLaunch::default()
            },
        });
    Assumptions {
        own: chosen.into_iter().chain(commented(view, entry)).collect(),
        ..view.settings.assumptions()
    }
}

/// The values of its integer parameters, by their indexes. The user's come before the source's.
pub fn arguments(view: &View, entry: &Function) -> BTreeMap<usize, i64> {
    let mut all = BTreeMap::new();
    let declared = view
        .evidence
        .kernels
        .get(&entry.name)
        .map(|it| &it.declared);
    for (index, argument) in declared.iter().flat_map(|it| &it.launches.known.arguments) {
        if let source::cuda::Argument::Integer(value) = *argument {
            let parameter = index.to_string();
            if parameter_index(&view.document, entry, &Argument { parameter, value }).is_ok() {
                all.insert(*index, value);
            }
        }
    }
    all.extend(given_arguments(view, entry));
    all
}

/// Those that the user gives, in a comment or on the command line.
pub fn given_arguments(view: &View, entry: &Function) -> BTreeMap<usize, i64> {
    let own = commented(view, entry)
        .map(|own| own.launch.arguments)
        .unwrap_or_default();
    let given = view.settings.arguments.iter().chain(&own);
    given
        .filter_map(|it| Some((index_by_any_name(view, entry, it).ok()?, it.value)))
        .collect()
}

/// A given argument that fits none of the kernels is a slip, which would otherwise be ignored
/// without a word.
pub fn check_arguments(
    arguments: &[Argument],
    kernels: &[(&View, &Function)],
) -> Result<(), String> {
    for argument in arguments {
        let results = kernels
            .iter()
            .map(|(view, entry)| index_by_any_name(view, entry, argument));
        results.reduce(Result::or).transpose()?;
    }
    Ok(())
}

/// The source's names count too.
fn index_by_any_name(view: &View, entry: &Function, argument: &Argument) -> Result<usize, String> {
    let in_source = source_names(view, entry)
        .iter()
        .position(|name| *name == argument.parameter);
    let parameter = in_source.map_or_else(|| argument.parameter.clone(), |index| index.to_string());
    parameter_index(
        &view.document,
        entry,
        &Argument {
            parameter,
            value: argument.value,
        },
    )
}

/// What the source calls a parameter that the PTX names as in `param_2` or `transpose_param_2`.
pub fn source_name<'a>(view: &'a View, entry: &Function, parameter: &str) -> Option<&'a str> {
    let index: usize = short_parameter_name(parameter, entry)
        .strip_prefix("param_")?
        .parse()
        .ok()?;
    source_names(view, entry)
        .get(index)
        .map(String::as_str)
        .filter(|name| !name.is_empty())
}

pub fn source_names<'a>(view: &'a View, entry: &Function) -> &'a [String] {
    view.evidence
        .kernels
        .get(&entry.name)
        .map_or(&[], |kernel| &kernel.declared.parameter_names)
}

/// Each comment that cannot be followed in full, and why.
pub fn mistakes(document: &Document) -> impl Iterator<Item = (Range<usize>, String)> {
    let mistake = |entry: &Function| {
        let Comment { line, launch } = comment(document, entry)?;
        let wrong_argument = |launch: AssumedLaunch| {
            launch
                .arguments
                .iter()
                .find_map(|argument| parameter_index(document, entry, argument).err())
        };
        Some((
            document.line_range(line),
            launch.map_or_else(Some, wrong_argument)?,
        ))
    };
    document
        .functions()
        .iter()
        .filter(|function| function.is_entry)
        .filter_map(mistake)
}

/// Of the integer parameter that it names.
pub fn parameter_index(
    document: &Document,
    entry: &Function,
    argument: &Argument,
) -> Result<usize, String> {
    let syntax = document.statement(entry.statements.start).syntax_alone();
    let parameters = if let Syntax::Function(signature) = &*syntax {
        &signature.parameters[..]
    } else {
        &[]
    };
    let wanted = &*argument.parameter;
    let is_named = |it: &Variable| {
        *it.name.text == *wanted || short_parameter_name(&it.name.text, entry) == wanted
    };
    let index = wanted
        .parse()
        .ok()
        .or_else(|| parameters.iter().position(is_named));
    match index.and_then(|index| Some((index, parameters.get(index)?))) {
        Some((index, parameter)) if parameter.is_integer() => Ok(index),
        Some(_) => Err(format!("parameter {wanted} is no integer")),
        None => {
            let count = words::counted(parameters.len() as u64, "parameter");
            Err(format!(
                "there is no parameter {wanted}. The kernel has {count}; give a name, or an index from 0"
            ))
        }
    }
}

pub fn commented(view: &View, entry: &Function) -> Option<OwnLaunch> {
    if let Some((place, launch)) = view
        .evidence
        .kernels
        .get(&entry.name)
        .and_then(|it| it.declared.comment.clone())
    {
        return Some(OwnLaunch {
            source: format!("the comment at {place}"),
            launch,
        });
    }
    let Comment { line, launch } = comment(&view.document, entry)?;
    Some(OwnLaunch {
        source: format!("the comment on line {line}"),
        launch: launch.ok()?,
    })
}

/// The nearest, with no statement between it and the kernel.
fn comment(document: &Document, entry: &Function) -> Option<Comment> {
    let header = document.statement(entry.statements.start).line();
    let previous = entry
        .statements
        .start
        .checked_sub(1)
        .map(|index| document.statement(index).last_line());
    let first = header
        .up(MAX_LINES_ABOVE)
        .max(previous.map_or(Line::FIRST, |line| line.down(1)));
    Line::each(first..header).rev().find_map(|line| {
        let bytes =
            Some(document.line_range(line)).filter(|bytes| bytes.len() <= MAX_COMMENT_BYTES)?;
        Some(Comment {
            line,
            launch: AssumedLaunch::from_comment(&document.text(bytes))?,
        })
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::Settings;

    fn view(above: &str, tuning: &str, settings: Settings) -> View {
        let kernel = format!(
            ".entry k(.param .u64 k_param_0, .param .u32 k_param_1, .param .f32 scale) {tuning} {{ ret; }}"
        );
        View::of_text(
            &format!(".entry other() {{ ret; }}\n{above}\n\t// .globl k\n{kernel}"),
            Arc::new(settings),
        )
    }

    fn block(above: &str, tuning: &str, chosen: Option<&str>) -> Option<[u32; 3]> {
        let kernel_blocks = chosen
            .map(|shape| ("k".into(), shape.parse().unwrap()))
            .into_iter()
            .collect();
        let view = view(
            above,
            tuning,
            Settings {
                block_size: "16x16".parse().ok(),
                kernel_blocks,
                ..Settings::default()
            },
        );
        let [other, own] = [0, 1].map(|index| {
            view.kernel(&view.document.functions()[index])
                .facts
                .launch
                .block_shape
        });
        assert_eq!(other, Some([16, 16, 1]));
        own
    }

    #[test]
    fn a_choice_comes_before_a_comment_and_that_before_the_setting() {
        assert_eq!(
            block("// ptx-lsp: block=32x8", "", Some("64")),
            Some([64, 1, 1])
        );
        assert_eq!(block("// ptx-lsp: block=32x8", "", None), Some([32, 8, 1]));
        assert_eq!(block("// ptx-lsp: shared=64", "", None), Some([16, 16, 1]));
    }

    #[test]
    fn a_block_that_the_kernel_forbids_is_passed_over() {
        assert_eq!(block("", ".maxntid 256", None), Some([16, 16, 1]));
        assert_eq!(block("", ".maxntid 128", None), None);
        assert_eq!(block("", ".reqntid 256", None), Some([256, 1, 1]));
        assert_eq!(
            block("// ptx-lsp: block=512", ".maxntid 256", None),
            Some([16, 16, 1])
        );
        assert_eq!(
            block("// ptx-lsp: block=32x8", ".reqntid 256", None),
            Some([32, 8, 1])
        );
    }

    #[test]
    fn a_comment_gives_arguments_before_the_command_line() {
        let given = ["0=256", "1=7", "absent=1"]
            .map(|argument| argument.parse().unwrap())
            .into();
        let view = view(
            "// ptx-lsp: param_1=4096",
            "",
            Settings {
                arguments: given,
                ..Settings::default()
            },
        );
        assert_eq!(
            arguments(&view, &view.document.functions()[1]),
            [(0, 256), (1, 4096)].into()
        );
    }

    #[test]
    fn a_mistake_in_a_comment_is_named() {
        let mistake = |above| {
            mistakes(&view(above, "", Settings::default()).document)
                .next()
                .map(|found| found.1)
        };
        assert_eq!(mistake("// ptx-lsp: k_param_1=8"), None);
        assert_eq!(
            mistake("// ptx-lsp: scale=2").unwrap(),
            "parameter scale is no integer"
        );
        assert!(
            mistake("// ptx-lsp: K=8")
                .unwrap()
                .starts_with("there is no parameter K.")
        );
        assert!(
            mistake("// ptx-lsp: block=big")
                .unwrap()
                .starts_with("block=big: expected")
        );
    }
}
