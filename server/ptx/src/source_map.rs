//! `.file` and `.loc`: the source lines that statements came from.

use std::ops::Range;

use base::{Line, SourceChain, SourceFile, file_name};

use super::document::{Document, PlacedChunk, Statement};
use super::source_file::parse_file_directive;

/// How far back the `.loc` of an inlined call is looked for. Compilers put it just before.
const MAX_LOCS_BACK: usize = 512;

/// The file, line and column, and those of the call that it is inlined at.
type Loc = ([u32; 3], Option<[u32; 3]>);

impl Statement<'_> {
    /// Empty without line info.
    pub fn source(&self) -> SourceChain {
        self.document.source_before(
            self.range().start,
            self.document.last_function_start(self.index).unwrap_or(0),
        )
    }
}

impl Document {
    /// The `.loc` directive that holds the offset, and where it leads.
    pub fn loc_at(&self, offset: usize) -> Option<(Range<usize>, SourceChain)> {
        let placed = self.chunks.get(self.chunk_at(offset))?;
        let mut ranges = placed
            .chunk
            .scanned
            .locs
            .iter()
            .map(|loc| placed.absolute(&loc.range));
        let range = ranges.find(|range| range.start <= offset && offset <= range.end)?;
        Some((range.clone(), self.source_before(range.end, 0)))
    }

    /// The `.file` directive that holds the offset.
    pub fn file_at(&self, offset: usize) -> Option<(Range<usize>, SourceFile)> {
        let placed = self.chunks.get(self.chunk_at(offset))?;
        let mut ranges = placed
            .chunk
            .scanned
            .module_directives
            .iter()
            .map(|it| placed.absolute(&it.range));
        let range = ranges.find(|range| range.start <= offset && offset <= range.end)?;
        Some((range.clone(), parse_file_directive(&self.text(range))?.1))
    }

    fn source_before(&self, offset: usize, first_statement: usize) -> SourceChain {
        let files = &self
            .module_of(self.statements_in(offset..offset).start)
            .files;
        if files.is_empty() {
            return Vec::new();
        }
        let locs_of = |placed| {
            let placed: &PlacedChunk = placed;
            let locs = &placed.chunk.scanned.locs;
            let before =
                locs.partition_point(|loc| placed.byte + (loc.range.start as usize) < offset);
            locs[..before].iter().rev().map(move |loc| (placed, loc))
        };
        let chunks = self.chunks[..=self.chunk_at(offset)].iter().rev();
        let locs = chunks
            .take_while(|placed| placed.statements().end >= first_statement)
            .flat_map(locs_of)
            .take_while(|(placed, loc)| {
                placed.statement + loc.next_span as usize >= first_statement
            })
            .take(MAX_LOCS_BACK)
            .map(|(placed, loc)| placed.absolute(&loc.range))
            .filter_map(|range| Some((parse_loc(&self.text(range.clone()))?, range.start)));
        let Some((loc, loc_offset)) = self.statement_loc(locs.clone()) else {
            return Vec::new();
        };
        let mut next = Some(loc);
        let mut locs = locs.map(|(loc, _)| loc);

        let mut chain = Vec::new();
        while let Some((position @ [file, line, _], caller)) = next {
            if let Some(file) = files.get(&file)
                && let Some(line) = Line::from_number(line)
            {
                chain.push((file.clone(), line));
            }
            let caller = caller.filter(|caller| *caller != position);
            next = caller.map(|caller| locs.find(|loc| loc.0 == caller).unwrap_or((caller, None)));
        }
        if chain.len() == 1 {
            let line = self
                .line_at(loc_offset)
                .text_in(self.rope())
                .unwrap_or_default();
            let named = |name: &str| {
                files
                    .values()
                    .filter(|file| file_name(&file.path) == name)
                    .collect::<Vec<_>>()
            };
            chain.extend(commented_callers(&line).filter_map(
                |(name, line)| match named(name)[..] {
                    [file] => Some((file.clone(), line)),
                    _ => None,
                },
            ));
        }
        chain
    }

    /// LLVM gives each line of an inline assembly block the next source line. Only the block's
    /// first `.loc` is true. `locs` are those before a statement, the nearest first, each with its
    /// offset.
    fn statement_loc(&self, mut locs: impl Iterator<Item = (Loc, usize)>) -> Option<(Loc, usize)> {
        let nearest = locs.next()?;
        let (mut first, mut offset) = nearest;
        while !self.opens_inline_assembly(offset) {
            let [file, line, column] = first.0;
            match locs.next() {
                Some((loc, start))
                    if loc.0 == [file, line.wrapping_sub(1), column]
                        && self.is_one_line(start..offset) =>
                {
                    first = loc;
                    offset = start;
                }
                _ => return Some(nearest),
            }
        }
        Some((first, offset))
    }

    fn opens_inline_assembly(&self, offset: usize) -> bool {
        let above = self.line_at(offset).up(1).text_in(self.rope());
        above.is_some_and(|text| text.trim() == "// begin inline asm")
    }

    /// Whether a single line stands between two `.loc` directives.
    fn is_one_line(&self, between: Range<usize>) -> bool {
        self.line_at(between.start).down(2) == self.line_at(between.end)
    }
}

/// Without `inlined_at`, LLVM names the calls in a comment:
/// `// a.py:3:1 @[ b.py:9:4 @[ c.py:20:8 ] ]`.
fn commented_callers(line: &str) -> impl Iterator<Item = (&str, Line)> {
    line.split("@[").skip(1).filter_map(|call| {
        let mut parts = call
            .trim_end_matches([']', ' ', '\r', '\n'])
            .trim_start()
            .rsplitn(3, ':')
            .skip(1);
        let line = Line::from_number(parts.next()?.parse().ok()?)?;
        Some((file_name(parts.next()?), line))
    })
}

fn parse_loc(text: &str) -> Option<Loc> {
    let position = |text: &str| {
        let mut numbers = text
            .split(',')
            .next()?
            .split_whitespace()
            .map(|number| number.parse().ok());
        Some([
            numbers.next()??,
            numbers.next()??,
            numbers.next().flatten().unwrap_or(0),
        ])
    };
    Some((
        position(text.strip_prefix(".loc")?)?,
        text.split_once("inlined_at")
            .and_then(|(_, caller)| position(caller)),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_inlined_calls_out_to_the_users_line() {
        let document = Document::new(
            ".entry k() {\n.loc 1 20 5\n.loc 2 9 3, function_name $a, inlined_at 1 20 5\n\
             .loc 2 4 1, function_name $b+8, inlined_at 2 9 3\nret; }\n.entry bare() { ret; }\n\
             .file 1 \"c:\\\\caf\\303\\251.cu\", 1500000000, 812\n.file 2 \"/inc\" \"b.h\"",
        );
        let chain = document.statement(2).source();
        let places: Vec<_> = chain
            .iter()
            .map(|(file, line)| format!("{}:{line}", file.path))
            .collect();
        assert_eq!(places, ["/inc/b.h:4", "/inc/b.h:9", "c:\\café.cu:20"]);
        assert_eq!(chain[2].0.size, Some(812));
        assert_eq!(
            document.statement(6).source(),
            [],
            "a `.loc` ends with its function"
        );
    }

    #[test]
    fn follows_the_calls_that_only_a_comment_names() {
        let document = Document::new(
            ".entry k() {\n.loc 2 273 15 // sum.py:273:15 @[ sum.py:313:36 @[ k.py:69:32 ] ]\nret; }\n\
             .file 1 \"/app/k.py\"\n.file 2 \"/lib/sum.py\"",
        );
        let places: Vec<_> = document
            .statement(2)
            .source()
            .iter()
            .map(|(file, line)| format!("{}:{line}", file.path))
            .collect();
        assert_eq!(
            places,
            ["/lib/sum.py:273", "/lib/sum.py:313", "/app/k.py:69"]
        );
    }

    #[test]
    fn inline_assembly_stays_on_the_line_that_it_starts_on() {
        let document = Document::new(
            ".entry k() {\n// begin inline asm\n.loc 1 22 9\nmov.u32 %r1, 0;\n.loc 1 23 9\nmov.u32 %r2, 0;\n\
             ld.global.v2.b32 {%r1, %r2}, [%rd1];\n// end inline asm\n.loc 1 24 9\nneg.s32 %r1, %r1;\n.loc 1 25 9\nret; }\n\
             .file 1 \"k.py\"",
        );
        let lines: Vec<_> = (2..7)
            .map(|index| document.statement(index).source()[0].1.number())
            .collect();
        assert_eq!(lines, [22, 22, 22, 24, 25]);
    }
}
