//! The places that name a symbol, told apart as reads, writes and declarations.

use std::ops::Range;

use ptx::{Document, Phrase, Role, SymbolKind, Word};

use super::target::Target;

/// Highlights are asked for at each move of the cursor, and only those on the screen are seen.
const HIGHLIGHT_REACH_BYTES: usize = 128 << 10;

pub struct Reference {
    pub range: Range<usize>,
    pub access: Access,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Access {
    Declaration,
    Read,
    Write,
}

/// On the `%r` of `%r<N>`, those of all its registers.
pub fn references(document: &Document, offset: usize, with_declaration: bool) -> Vec<Reference> {
    let Some(target) = Target::at(document, offset) else {
        return Vec::new();
    };
    let mut found = Vec::from_iter(range_declaration(&target));
    target.visit(|phrase, word| found.push(reference(&target, phrase, word)));
    found.retain(|reference| with_declaration || reference.access != Access::Declaration);
    found
}

pub fn highlights(document: &Document, offset: usize) -> Vec<Reference> {
    let Some(target) = Target::at(document, offset) else {
        return Vec::new();
    };
    let mut found = Vec::from_iter(range_declaration(&target));
    let near = offset.saturating_sub(HIGHLIGHT_REACH_BYTES)..offset + HIGHLIGHT_REACH_BYTES;
    target.visit_in(near, |phrase, word| {
        found.push(reference(&target, phrase, word))
    });
    found
}

/// `%r<N>` declares `%r7` without spelling it.
fn range_declaration(target: &Target) -> Option<Reference> {
    let symbol = target
        .symbol
        .as_ref()
        .filter(|symbol| symbol.number.is_some())?;
    Some(Reference {
        range: symbol.range.clone(),
        access: Access::Declaration,
    })
}

fn reference(target: &Target, phrase: &Phrase, word: &Word) -> Reference {
    let is_memory = |kind| matches!(kind, SymbolKind::Variable | SymbolKind::Parameter);
    let is_stored_to = || {
        matches!(phrase.opcode(), Some("st" | "atom" | "red"))
            && phrase
                .code()
                .take_while(|other| *other != word)
                .last()
                .is_some_and(|it| it.role == Role::Mark(b'['))
    };
    let access = match word.role {
        Role::Declares(_) => Access::Declaration,
        Role::Write => Access::Write,
        _ if target
            .symbol
            .as_ref()
            .is_some_and(|symbol| is_memory(symbol.kind))
            && is_stored_to() =>
        {
            Access::Write
        }
        _ => Access::Read,
    };
    Reference {
        range: word.range.clone(),
        access,
    }
}

#[cfg(test)]
mod tests {
    use expect_test::{Expect, expect};

    use super::super::fixture::{marked, with_cursor};
    use super::*;

    fn check(text: &str, expected: Expect) {
        let (document, offset) = with_cursor(text);
        let draw = |found: Vec<Reference>| {
            marked(
                &document,
                found
                    .into_iter()
                    .map(|it| (it.range, format!("{:?}", it.access))),
            )
        };
        let drawn = draw(references(&document, offset, true));
        expected.assert_eq(&drawn);
        assert_eq!(draw(highlights(&document, offset)), drawn);
    }

    #[test]
    fn a_register_is_followed_through_its_own_scope() {
        check(
            ".entry k() {
                .reg .b32 %r<20>;
                add.u32 %r‸1, %r1, %r10; // %r1
                { st.u32 [%r1], 0;
                  .reg .b32 %r1; mov.u32 %r1, 0; }
                { .reg .b32 %r<1>; mov.b64 {%r0, %r1}, 0; }
                add.u32 %r2,, %r1
            }
            .entry other() { .reg .b32 %r<2>; mov.u32 %r1, 0; }",
            expect![[r#"
                2: .reg .b32 «%r»<20>; Declaration
                3: add.u32 «%r1», %r1, %r10; // %r1 Write
                3: add.u32 %r1, «%r1», %r10; // %r1 Read
                4: { st.u32 [«%r1»], 0; Read
                6: { .reg .b32 %r<1>; mov.b64 {%r0, «%r1»}, 0; } Write
                7: add.u32 %r2,, «%r1» Read
            "#]],
        );
    }

    #[test]
    fn a_range_stands_for_all_its_registers() {
        check(
            ".entry k() {\n.reg .b32 %‸r<3>, %rd<3>;\nadd.u32 %r1, %r2, %rd1;\nmov.u32 %r3, 0; }",
            expect![[r#"
            2: .reg .b32 «%r»<3>, %rd<3>; Declaration
            3: add.u32 «%r1», %r2, %rd1; Write
            3: add.u32 %r1, «%r2», %rd1; Read
        "#]],
        );
    }

    #[test]
    fn a_global_is_followed_through_its_module() {
        check(
            ".version 8.0
            .global .u32 ‸g;
            .global .u64 table[1] = {generic(g)};
            .extern .func f(.param .u32 g);
            .entry a() { st.global.u32 [g], 1; }
            .entry b(.param .u32 g) { ld.param.u32 r, [g]; }
            .version 8.0
            .global .u32 g;",
            expect![[r#"
                2: .global .u32 «g»; Declaration
                3: .global .u64 table[1] = {generic(«g»)}; Read
                5: .entry a() { st.global.u32 [«g»], 1; } Write
            "#]],
        );
    }

    #[test]
    fn a_special_register_is_followed_through_its_function() {
        check(
            ".entry a() { mov.u32 x, %t‸id.x; mov.u32 y, %tid.y; }\n.entry b() { mov.u32 x, %tid.x; }",
            expect![[r#"
                1: .entry a() { mov.u32 x, «%tid».x; mov.u32 y, %tid.y; } Read
                1: .entry a() { mov.u32 x, %tid.x; mov.u32 y, «%tid».y; } Read
            "#]],
        );
    }
}
