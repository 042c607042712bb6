//! A cubin's DWARF line programs. One maps machine code to PTX lines, another to source lines.

use std::sync::Arc;

use anyhow::Result;
use base::{Line, SourceChain, SourceFile};
use gimli::{
    DebugLine, DebugLineOffset, DwLne, EndianSlice, LineInstruction, LineProgramHeader, LineRow,
    LittleEndian, Reader, Relocate, RelocateReader,
};

#[derive(Default)]
pub struct LineTable {
    /// In the order of the program.
    pub rows: Vec<TableRow>,
    /// The row in force for each stretch of code, sorted.
    pub spans: Vec<Span>,
}

pub struct TableRow {
    /// `None` where the unit has no such file.
    pub file: Option<Arc<SourceFile>>,
    pub line: Option<Line>,
    /// Index of the earlier row at which this code was inlined.
    caller: Option<usize>,
}

pub struct Span {
    pub start: u64,
    pub end: u64,
    pub row: usize,
}

/// NVIDIA's extension. Its first operand is the call's row, counted from 1 in the sequence, or 0
/// for no call.
const INLINED_CALL: DwLne = DwLne(0x90);
const MAX_INLINE_DEPTH: usize = 128;

impl LineTable {
    pub fn read<R: Relocate + Clone + std::fmt::Debug>(
        section: &[u8],
        relocations: R,
    ) -> Result<Self> {
        let programs = DebugLine::from(RelocateReader::new(
            EndianSlice::new(section, LittleEndian),
            relocations,
        ));
        let mut table = Self::default();
        let mut offset = 0;
        // The linker may pad the section.
        while section[offset..].iter().any(|&byte| byte != 0) {
            let mut program = programs.program(DebugLineOffset(offset), 8, None, None)?;
            let header = program.header().clone();
            offset += usize::from(header.format().initial_length_size()) + header.unit_length();
            let files = files(&header)?;

            let mut instructions = header.instructions();
            let mut state = LineRow::new(&header);
            let mut first_row = table.rows.len();
            let mut caller = None;
            let mut open = None;
            while let Some(instruction) = instructions.next_instruction(&header)? {
                if let LineInstruction::UnknownExtended(INLINED_CALL, operands) = &instruction {
                    let number = usize::try_from(operands.clone().read_uleb128()?)?;
                    caller = (first_row..table.rows.len()).nth(number.wrapping_sub(1));
                }
                if !state.execute(instruction, &mut program)? {
                    continue;
                }
                // Of several rows at one address only the last gets a span; the others made no
                // code.
                if let Some(start) = open.take().filter(|&start| start < state.address()) {
                    table.spans.push(Span {
                        start,
                        end: state.address(),
                        row: table.rows.len() - 1,
                    });
                }
                if state.end_sequence() {
                    first_row = table.rows.len();
                    caller = None;
                } else {
                    let file = state
                        .file_index()
                        .checked_sub(1)
                        .and_then(|index| files.get(index as usize))
                        .cloned();
                    let line = state
                        .line()
                        .and_then(|line| Line::from_number(line.get().try_into().ok()?));
                    table.rows.push(TableRow { file, line, caller });
                    open = Some(state.address());
                }
                state.reset(&header);
            }
        }
        table.spans.sort_by_key(|span| span.start);
        Ok(table)
    }

    pub fn span_at(&self, place: u64) -> Option<&Span> {
        let after = self.spans.partition_point(|span| span.start <= place);
        self.spans[..after].last().filter(|span| place < span.end)
    }

    /// The row's file and line, then those of the calls that it was inlined into.
    pub fn chain(&self, row: usize) -> SourceChain {
        let rows = std::iter::successors(self.rows.get(row), |row| self.rows.get(row.caller?));
        rows.take(MAX_INLINE_DEPTH)
            .filter_map(|row| row.file.clone().zip(row.line))
            .collect()
    }
}

fn files<R: Reader>(header: &LineProgramHeader<R>) -> Result<Vec<Arc<SourceFile>>> {
    let text = |value| match value {
        Some(gimli::AttributeValue::<R>::String(text)) => {
            text.to_slice().map(|text| super::text(&text))
        }
        _ => Ok(String::new()),
    };
    let file = |entry: &gimli::FileEntry<R>| {
        let folder = text(entry.directory(header))?;
        let name = text(Some(entry.path_name()))?;
        // The path is the compiling machine's, so this machine's rules for paths do not apply.
        let absolute = name.starts_with(['/', '\\']) || name.get(1..2) == Some(":");
        let path = if absolute || folder.is_empty() {
            name
        } else {
            format!("{}/{name}", folder.trim_end_matches('/'))
        };
        // ptxas on Windows keeps the doubled backslashes of the `.file` directive.
        let path = if path.get(1..4) == Some(r":\\") {
            path.replace(r"\\", r"\").replace(r"\/", r"\")
        } else {
            path
        };
        let known = |value| Some(value).filter(|&value| value > 0);
        Ok(Arc::new(SourceFile {
            path,
            modified: known(entry.timestamp()),
            size: known(entry.size()),
        }))
    };
    header.file_names().iter().map(file).collect()
}
