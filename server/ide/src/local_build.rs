//! What a local ptxas adds: its messages, advice on each kernel, and the machine code of an
//! instruction.

use analysis::findings::Kind;
use analysis::local_build::Level;
use ptx::{Function, Mnemonic, Statement, isa};

use super::advice::item::Advice;
use super::advice::of_kernel as advice;
use super::diagnostic::{Diagnostic, Severity};
use super::{View, registers, words};

const MAX_MACHINE_INSTRUCTIONS: usize = 12;

/// `own` are the server's own findings. ptxas does not repeat an error on their lines.
pub fn diagnostics(view: &View, own: &[Diagnostic]) -> Vec<Diagnostic> {
    if view.builds.builds.is_empty() {
        return Vec::new();
    }
    let document = &view.document;
    let mut found = Vec::new();
    for message in view.builds.messages(document) {
        let statement = document.statement(message.statement);
        let header = document
            .function_at(statement.index)
            .filter(|it| it.statements.start == statement.index);
        let range = header.map_or(statement.range(), |function| function.name_range);
        let severity = match message.level {
            Level::Error => Severity::Error,
            Level::Warning => Severity::Warning,
            Level::Info => Severity::Info,
        };
        let lines = statement.line()..=statement.last_line();
        let is_known = |own: &Diagnostic| {
            own.severity == Severity::Error && lines.contains(&document.line_at(own.range.start))
        };
        // ptxas is the judge of a slip, and has nothing to say about an opcode that the user has
        // named.
        let text = statement.text();
        let opcode = Mnemonic::of(&text).opcode();
        let is_unknown = statement.is_instruction() && !isa::is_opcode(opcode);
        let is_accepted = view.settings.accepts_opcode(opcode);
        let is_repeat = is_unknown && (is_accepted || message.text.contains("Unknown modifier"));
        if !is_repeat && !own.iter().any(is_known) {
            found.push(Diagnostic {
                range,
                severity,
                code: "ptxas",
                message: message.text,
                related: None,
            });
        }
    }
    let built = view
        .entries()
        .filter(|entry| view.builds.of(document, entry).is_some());
    found.extend(built.flat_map(|entry| of_kernel(view, entry)));
    found
}

/// Markdown.
pub fn machine_code(view: &View, statement: Statement) -> Option<String> {
    if !statement.is_instruction() {
        return None;
    }
    let function = view.document.function_at(statement.index)?;
    let (build, built) = view.builds.of(&view.document, &function)?;
    let index = built.statements.start + statement.index - function.statements.start;
    let title = format!("SASS of a local build ({})", words::prose(&build.label));
    let built = build.machine_code.as_ref()?;
    let pressure = registers::of_function(view, &function)
        .into_iter()
        .find(|it| it.statement == statement.index);
    let pressure = pressure.and_then(|pressure| registers::explain(&pressure));
    let code = match built.by_statement.get(&index) {
        _ if built.disassembly.is_empty() => return pressure,
        Some(code) => &code.instructions,
        None => return Some(format!("{title}: none of its own.")),
    };
    let mut lines: Vec<_> = code
        .iter()
        .take(MAX_MACHINE_INSTRUCTIONS)
        .map(|line| words::printable(line))
        .collect();
    if code.len() > lines.len() {
        lines.push(format!("and {} more", code.len() - lines.len()));
    }
    let listing = format!("{title}:\n{}", words::code_block("text", &lines.join("\n")));
    Some(pressure.map_or_else(
        || listing.clone(),
        |pressure| format!("{listing}\n\n{pressure}"),
    ))
}

/// The findings that rest on the build, by the same rules as the advice.
fn of_kernel(view: &View, entry: &Function) -> Vec<Diagnostic> {
    let kernel = view.kernel(entry);
    let spills = kernel.facts.resources.spill_store_bytes > Some(0);
    if !spills && advice::occupancy_cure(&kernel).is_none() {
        return Vec::new();
    }
    let mut items = advice::at_a_glance(view, entry, &kernel);
    items.retain(|item| matches!(item.kind, Kind::Spills | Kind::Occupancy));
    let note = |item: Advice| Diagnostic {
        range: entry.name_range.clone(),
        severity: Severity::Info,
        code: item.kind.name(),
        message: format!("{} {}", item.message, item.cure),
        related: None,
    };
    items.into_iter().map(note).collect()
}
