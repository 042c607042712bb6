//! Local memory and ptxas's warnings in two versions of a kernel.

use analysis::kernel::Kernel;
use base::Line;
use profiles::{CompilerWarning, WarningKind};
use ptx::syntax::Syntax;
use ptx::{Mnemonic, Space, StatementKind};

use crate::view::Version;

/// For each thread, before and after: the stack frames that ptxas gives, or else what the PTX
/// declares.
pub fn local_bytes(before: &Version, after: &Version) -> Option<[u64; 2]> {
    let stack = |version: &Version| stack_bytes(&version.item.kernel);
    let both = stack(before)
        .zip(stack(after))
        .or_else(|| declared_local_bytes(before).zip(declared_local_bytes(after)));
    both.map(<[u64; 2]>::from)
}

/// With its callees, where that is known.
pub fn stack_bytes(kernel: &Kernel) -> Option<u64> {
    kernel
        .facts
        .resources
        .cumulative_stack_bytes
        .or(kernel.facts.resources.stack_bytes)
}

/// A load where there is one, since it is the run-time index of a load that keeps an array out of
/// registers.
pub fn first_local_access(version: &Version) -> Option<Line> {
    let is_local = |mnemonic: Mnemonic| mnemonic.space() == Some(Space::Local);
    first_instruction(version, |it| is_local(it) && it.opcode() == "ld")
        .or_else(|| first_instruction(version, is_local))
}

/// `None` unless ptxas has spoken on both sides.
pub fn new_warnings<'a>(before: &Kernel, after: &'a Kernel) -> Option<Vec<&'a CompilerWarning>> {
    let mut earlier: Vec<_> = warnings(before)?.iter().map(gist).collect();
    let mut new = Vec::new();
    for warning in warnings(after)? {
        match earlier.iter().position(|known| *known == gist(warning)) {
            Some(known) => _ = earlier.swap_remove(known),
            None => new.push(warning),
        }
    }
    Some(new)
}

/// Of the tools that give a kernel's resources, only ptxas gives its spills.
pub fn warnings(kernel: &Kernel) -> Option<&[CompilerWarning]> {
    kernel
        .facts
        .resources
        .spill_store_bytes
        .map(|_| &kernel.facts.resources.compiler_warnings[..])
}

/// The first instruction that the warning is about.
pub fn line_of(warning: &CompilerWarning, version: &Version) -> Option<Line> {
    match warning.kind {
        WarningKind::SerializedWgmma => {
            first_instruction(version, |it| it.opcode() == "wgmma" && it.has("mma_async"))
        }
        WarningKind::IgnoredSetmaxnreg => {
            first_instruction(version, |it| it.opcode() == "setmaxnreg")
        }
        WarningKind::IgnoredLimit | WarningKind::Other => None,
    }
}

/// What stays the same when a kernel is renamed or its lines move.
fn gist(warning: &CompilerWarning) -> (WarningKind, Vec<&str>) {
    let is_plain = |word: &&str| word.chars().all(char::is_alphabetic);
    let words = warning.text.split_whitespace().filter(is_plain);
    if warning.kind == WarningKind::Other {
        (warning.kind, words.collect())
    } else {
        (warning.kind, Default::default())
    }
}

fn declared_local_bytes(version: &Version) -> Option<u64> {
    let (view, entry) = version.code.as_ref()?;
    let statements = view.document.statements(entry.statements.clone());
    let mut total = 0_u64;
    for statement in statements
        .filter(|it| it.kind() == StatementKind::Declaration && it.text().contains(".local"))
    {
        let Syntax::Variables(variables) = &*statement.syntax_alone() else {
            return None;
        };
        let sizes = variables
            .iter()
            .filter(|variable| &*variable.space == ".local")
            .filter_map(|it| it.bytes());
        total = sizes.fold(total, u64::saturating_add);
    }
    Some(total)
}

fn first_instruction(version: &Version, is_wanted: impl Fn(Mnemonic) -> bool) -> Option<Line> {
    let (view, entry) = version.code.as_ref()?;
    let mut statements = view.document.statements(entry.statements.clone());
    statements
        .find(|it| it.is_instruction() && is_wanted(Mnemonic::of(&it.text())))
        .map(|it| it.last_line())
}
