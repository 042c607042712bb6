//! Writes a listing.

use std::sync::Arc;

use base::{Line, SourceChain, file_name};
use rustc_hash::FxHashSet;
use sass::cubin::{CodeAddress, Function, Instruction, Operation};

use super::{Disassembly, Listed, Listing, Locate, fingerprint, functions};
use crate::MachineCode;

/// How every listing starts.
pub const HEADING: &str = "// Machine code for";

/// `disassembly` may be empty. Without `locate`, PTX lines count in the cubin's own text.
pub fn write(code: &MachineCode, disassembly: &Disassembly, locate: Option<Locate>) -> Listing {
    let mut writer = Writer {
        code,
        disassembly,
        locate,
        next_line: Line::FIRST,
        listing: Listing::default(),
    };
    writer.heading();
    writer.listing.name_line = writer.next_line;
    let counted: FxHashSet<_> = code.counters.places().collect();
    for function in functions(code) {
        let mut instructions = code.cubin.body(function);
        // A sample can land just past the last instruction.
        let padding = code.cubin.instructions(function).skip(instructions.len());
        instructions.extend(padding.filter(|(place, _)| counted.contains(place)));
        writer.function(function, &instructions);
    }
    writer.listing
}

struct Writer<'a> {
    code: &'a MachineCode,
    disassembly: &'a Disassembly,
    locate: Option<Locate<'a>>,
    next_line: Line,
    listing: Listing,
}

impl Writer<'_> {
    fn heading(&mut self) {
        let mut disassembled = self.disassembly.values();
        let columns = if disassembled.any(|it| it.live_registers.is_some()) {
            "its offset and its live registers"
        } else {
            "its offset"
        };
        let sm = self.code.cubin.sm;
        let fingerprint = fingerprint(self.code, self.code.function());
        self.line(&format!(
            "{HEADING} sm_{sm} ({fingerprint}). Before each instruction: {columns}."
        ));
        if self.disassembly.is_empty() {
            self.line("// Without nvdisasm's text, only some instructions have a name.");
        }
    }

    fn function(&mut self, function: &Function, instructions: &[(CodeAddress, Instruction)]) {
        let is_callee = function.place != self.code.function().place;
        let keyword = if is_callee { ".func" } else { ".entry" };
        self.line(&format!("{keyword} {}", function.name));
        self.line("{");
        let cubin = &*self.code.cubin;
        let mut last_origin = None;
        for &(place, instruction) in instructions {
            if let Some(inner) = cubin.function_at(place)
                && inner.place == place
                && place != function.place
            {
                self.line(&format!("    // {}", inner.own_name()));
            }
            let (ptx_line, source) = self.origin(place);
            let origin = describe(ptx_line, &source);
            if origin != last_origin
                && let Some(origin) = &origin
            {
                self.line(&format!("    // {origin}"));
            }
            last_origin = origin;
            let listed = Listed {
                place,
                line: self.next_line,
                callee: is_callee.then(|| Arc::clone(&function.name)),
                instruction,
                disassembled: self.disassembly.get(&place).cloned(),
                is_spill: cubin.is_spill(place),
                ptx_line,
                source,
            };
            self.line(&instruction_line(&listed));
            self.listing.instructions.push(listed);
        }
        self.line("}");
    }

    fn origin(&self, place: CodeAddress) -> (Option<Line>, SourceChain) {
        let line = self.code.cubin.line_at(place).map(|at| at.line);
        let own = self.code.cubin.source_at(place);
        let Some(locate) = self.locate else {
            return (line, own);
        };
        match line.and_then(|line| locate(self.code.function(), line)) {
            Some((line, source)) if own.is_empty() => (Some(line), source),
            Some((line, _)) => (Some(line), own),
            None => (None, own),
        }
    }

    /// Names come from the cubin, and must not add lines of their own.
    fn line(&mut self, text: &str) {
        self.listing.text += &text.replace(char::is_control, " ");
        self.listing.text.push('\n');
        self.next_line = self.next_line.down(1);
    }
}

fn instruction_line(listed: &Listed) -> String {
    let disassembled = listed.disassembled.as_ref();
    let text = disassembled
        .map(|it| &*it.text)
        .or(listed.instruction.mnemonic())
        .unwrap_or("other");
    let live = disassembled
        .and_then(|it| it.live_registers)
        .map(|count| format!(" {count:3}"))
        .unwrap_or_default();
    let remark = match listed.instruction.operation() {
        _ if !listed.is_spill => "",
        Operation::Store(_) => "  // spill",
        _ => "  // reload",
    };
    let offset = listed.place.offset();
    format!("    /* {offset:#06x}{live} */  {text};{remark}")
}

/// The source line, or failing that the PTX line.
fn describe(ptx_line: Option<Line>, chain: &SourceChain) -> Option<String> {
    let place = |index: usize| format!("{}:{}", file_name(&chain[index].0.path), chain[index].1);
    match chain.len() {
        0 => ptx_line.map(|line| format!("PTX line {line}")),
        1 => Some(place(0)),
        depth => Some(format!("{}, inlined at {}", place(0), place(depth - 1))),
    }
}
