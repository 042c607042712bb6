//! Where a name is defined and declared, and where `.loc` and `.file` lead.

use std::ops::Range;

use base::{Line, SourceChain};
use model::flow::Flow;
use ptx::{Document, Role, SymbolKind};

use super::target::Target;

/// For a register that is read, the writes that can reach it. For anything else, its declaration.
pub fn definition(document: &Document, offset: usize) -> Vec<Range<usize>> {
    let Some(target) = Target::at(document, offset) else {
        return Vec::new();
    };
    let is_register = target
        .symbol
        .as_ref()
        .is_none_or(|symbol| symbol.kind == SymbolKind::Register);
    let writes = if is_register && target.word.role == Role::Read {
        reaching_writes(&target)
    } else {
        Vec::new()
    };
    if !writes.is_empty() {
        return writes;
    }
    match &target.symbol {
        Some(symbol) => vec![symbol.range.clone()],
        None => first_declaration(&target).into_iter().collect(),
    }
}

/// The `.reg` of a register, and the prototype of a function that has one.
pub fn declaration(document: &Document, offset: usize) -> Option<Range<usize>> {
    let target = Target::at(document, offset)?;
    match &target.symbol {
        Some(symbol) if !symbol.is_global || symbol.count.is_some() => Some(symbol.range.clone()),
        _ => first_declaration(&target),
    }
}

/// On a `.loc`, its line (from 1) and then the calls that it is inlined at. On a `.file`, the
/// file's first line.
pub fn source_lines(document: &Document, offset: usize) -> Option<(Range<usize>, SourceChain)> {
    document.loc_at(offset).or_else(|| {
        document
            .file_at(offset)
            .map(|(range, file)| (range, vec![(file.into(), Line::FIRST)]))
    })
}

fn first_declaration(target: &Target) -> Option<Range<usize>> {
    let mut first = None;
    let end = target
        .symbol
        .as_ref()
        .map_or(usize::MAX, |symbol| symbol.range.end);
    target.visit_in(0..end, |_, word| {
        if first.is_none() && matches!(word.role, Role::Declares(_)) {
            first = Some(word.range.clone());
        }
    });
    first
}

/// In a function too large for its flow to be followed, the nearest earlier write.
fn reaching_writes(target: &Target) -> Vec<Range<usize>> {
    let document = target.document;
    let Some(statement) = document.statement_at(target.word.range.start) else {
        return Vec::new();
    };
    let around = document
        .function_at(statement.index)
        .map(|function| function.statements);
    let flow = Flow::of_statements(
        document,
        around.unwrap_or(document.module_of(statement.index).statements.clone()),
    );
    let reaching = flow.map(|flow| flow.reaching_writes(statement.index, &target.name));
    let mut writes = Vec::new();
    let end = if reaching.is_some() {
        usize::MAX
    } else {
        statement.range().start
    };
    target.visit_in(0..end, |phrase, word| match (&reaching, phrase.statement) {
        _ if word.role != Role::Write => {}
        (Some(reaching), Some(writer)) => {
            writes.extend(
                reaching
                    .binary_search(&writer.index)
                    .is_ok()
                    .then(|| word.range.clone()),
            );
        }
        _ => writes = vec![word.range.clone()],
    });
    writes
}

#[cfg(test)]
mod tests {
    use expect_test::{Expect, expect};

    use super::super::fixture::{marked, with_cursor};
    use super::*;

    fn check(text: &str, expected: Expect) {
        let (document, offset) = with_cursor(text);
        let definitions = definition(&document, offset)
            .into_iter()
            .map(|range| (range, "definition"));
        let declarations = declaration(&document, offset).map(|range| (range, "declaration"));
        expected.assert_eq(&marked(&document, definitions.chain(declarations)));
    }

    #[test]
    fn a_register_leads_to_the_writes_that_reach_it() {
        check(
            ".entry k() {
                .reg .b32 %r<4>; .reg .pred p;
                mov.u32 %r1, 9;
                mov.u32 %r1, 0;
                again: add.u32 %r2, %r‸1, 1;
                mov.u32 %r1, %r2;
                @p bra again;
                mov.u32 %r1, 7;
            }",
            expect![[r#"
                4: mov.u32 «%r1», 0; definition
                6: mov.u32 «%r1», %r2; definition
                2: .reg .b32 «%r»<4>; .reg .pred p; declaration
            "#]],
        );
    }

    #[test]
    fn a_register_that_nothing_writes_leads_to_its_declaration() {
        check(
            ".func f(.reg .b32 x) { st.u32 [0], x‸; }",
            expect![[r#"
            1: .func f(.reg .b32 «x») { st.u32 [0], x; } definition
            1: .func f(.reg .b32 «x») { st.u32 [0], x; } declaration
        "#]],
        );
    }

    #[test]
    fn a_fragment_needs_no_declarations() {
        check(
            "mov.u32 %r1, 0;\nadd.u32 %r2, ‸%r1,",
            expect![[r#"
            1: mov.u32 «%r1», 0; definition
        "#]],
        );
    }

    #[test]
    fn a_giant_function_gives_the_nearest_earlier_write() {
        let filler = "ret;".repeat(model::body::MAX_STATEMENTS);
        check(
            &format!(
                ".entry k() {{\n.reg .b32 a;\nmov.b32 a, 0;\nmov.b32 a, 1;\n{filler}\nmov.b32 a, ‸a; }}"
            ),
            expect![[r#"
                4: mov.b32 «a», 1; definition
                2: .reg .b32 «a»; declaration
            "#]],
        );
    }

    #[test]
    fn sibling_blocks_have_their_own_labels() {
        check(
            ".entry k() {\n{ w: bra w; }\n{ bra ‸w;\nw: }\n}",
            expect![[r#"
            4: «w»: } definition
            4: «w»: } declaration
        "#]],
        );
    }

    #[test]
    fn a_call_leads_to_the_function_of_its_own_module() {
        check(
            ".version 8.0\n.func f() { ret; }\n.version 8.0\n.func f();\n.entry k() { call ‸f; }\n.func f() { ret; }",
            expect![[r#"
                6: .func «f»() { ret; } definition
                4: .func «f»(); declaration
            "#]],
        );
    }

    #[test]
    fn debug_data_leads_to_labels() {
        check(
            ".entry k() {\n$begin: ret; }\n.section .debug_info { .b64 $be‸gin }",
            expect![[r#"
            2: «$begin»: ret; } definition
            2: «$begin»: ret; } declaration
        "#]],
        );
        check(
            ".entry k() {\n.loc 1 2 3, function_name $‸s, inlined_at 1 1 1\nret; }\n.section .debug_str { $s: .b8 0 }",
            expect![[r#"
                4: .section .debug_str { «$s»: .b8 0 } definition
                4: .section .debug_str { «$s»: .b8 0 } declaration
            "#]],
        );
    }
}
