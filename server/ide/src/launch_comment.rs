//! The comment that an editor offers above a kernel whose launch is assumed.

use analysis::kernel::Kernel;
use base::Line;
use model::launch::{Argument, Assumption};
use ptx::Function;

use crate::compiled::Instance;
use crate::{View, launch_choice, words};

/// For a line of a kernel's header. It is to stand above the line that is given with it.
pub fn in_ptx(view: &View, line: Line) -> Option<(Line, String)> {
    let statements = view.document.statements_on(line.alone());
    let entry = view.document.function_at(statements.start)?;
    if !entry.is_entry || statements.start != entry.statements.start {
        return None;
    }
    let header = view.document.statement(entry.statements.start).line();
    Some((header, format!("// {}", assumed_launch(view, &entry)?)))
}

/// For the line of a kernel's name. It is to stand above that.
pub fn in_source(instances: &[Instance], line: Line) -> Option<(Line, String)> {
    let instance = instances.iter().find(|it| it.line() == Some(line))?;
    let is_python = instance.compiled.source.file.has_extension("py");
    let opener = if is_python { "#" } else { "//" };
    let launch = assumed_launch(&instance.view, &instance.entry)?;
    Some((line, format!("{opener} {launch}")))
}

/// With the assumed values, for the user to correct. `None` if the kernel has a comment, which a
/// second one would hide.
fn assumed_launch(view: &View, entry: &Function) -> Option<String> {
    if launch_choice::commented(view, entry).is_some() {
        return None;
    }
    let kernel = view.kernel(entry);
    let model = kernel.model().filter(|it| it.has_assumed_launch())?;
    // Where the source works its grid out from the sizes, a grid here would go out of step.
    let declared = view
        .evidence
        .kernels
        .get(&entry.name)
        .map(|it| &it.declared);
    let mut by_size = declared.iter().flat_map(|it| &it.launches.by_size);
    let follows_sizes = by_size.any(|(_, it)| it.grid == Some(model.launch.grid))
        && model
            .assumed
            .iter()
            .any(|it| matches!(it, Assumption::Argument { .. }));
    let mut text = String::from("ptx-lsp:");
    for assumption in &model.assumed {
        if !(follows_sizes && matches!(assumption, Assumption::Grid(_))) {
            text.extend(item(*assumption, &kernel).map(|item| format!(" {item}")));
        }
    }
    Some(text)
}

fn item(assumption: Assumption, kernel: &Kernel) -> Option<String> {
    let shape = |sides: [u32; 3]| words::shape(sides.map(u64::from)).replace('×', "x");
    match assumption {
        Assumption::Block(block) => Some(format!("block={}", shape(block))),
        Assumption::Grid(grid) => Some(format!("grid={}", shape(grid))),
        Assumption::Argument {
            index,
            value: Argument::Integer(value),
        } => {
            let is_usable =
                |name: &&String| !["", "block", "grid", "shared"].contains(&name.as_str());
            let name = kernel.parameter_names.get(index).filter(is_usable);
            Some(format!(
                "{}={value}",
                name.cloned().unwrap_or_else(|| index.to_string())
            ))
        }
        _ => None,
    }
}
