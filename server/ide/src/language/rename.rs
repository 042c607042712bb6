//! Renames a symbol, where that leaves every name meaning what it did.

use std::ops::Range;

use ptx::{Document, Resolver, Role, Symbol, isa};

use super::target::Target;

pub struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

/// The name that would be renamed, or the reason why none can be.
pub fn prepare(document: &Document, offset: usize) -> Result<Range<usize>, String> {
    Ok(renameable(document, offset)?.word.range)
}

/// One register of `%r<N>` gets a declaration of its own beside the range. On the `%r`, all are
/// renamed.
pub fn rename(document: &Document, offset: usize, new_name: &str) -> Result<Vec<Edit>, String> {
    let target = renameable(document, offset)?;
    let new_name = new_name.trim();
    if new_name == target.name {
        return Ok(Vec::new());
    }
    check_spelling(new_name, target.is_range())?;

    let mut edits = Vec::new();
    if let Some(symbol) = target
        .symbol
        .as_ref()
        .filter(|symbol| symbol.number.is_some())
    {
        edits.push(Edit {
            range: symbol.range.start..symbol.range.start,
            text: format!("{new_name}, "),
        });
    }
    target.visit(|_, word| {
        edits.push(Edit {
            range: word.range.start..word.range.start + target.name.len(),
            text: new_name.into(),
        });
    });
    edits.sort_by_key(|edit| edit.range.start);
    match clash(&target, new_name, &edits) {
        Some(at) => Err(format!(
            "`{new_name}` would clash with the name on line {}.",
            document.rope().byte_to_line(at) + 1
        )),
        None => Ok(edits),
    }
}

fn renameable(document: &Document, offset: usize) -> Result<Target<'_>, String> {
    let target = Target::at(document, offset)
        .ok_or("Only registers, labels, variables and functions can be renamed.")?;
    if target.symbol.is_none() && isa::special_register(&target.name).is_some() {
        return Err(format!(
            "`{}` is a special register, which cannot be renamed.",
            target.name
        ));
    }
    // `.branchtargets L<3>` names `L0` to `L2` without spelling them.
    let prefix = target.name.trim_end_matches(|c: char| c.is_ascii_digit());
    let mut is_listed = false;
    document.find_words(prefix, false, target.scope(), |phrase, word| {
        is_listed |= word.role == Role::Keyword && phrase.count_after(word).is_some();
    });
    if is_listed {
        return Err(format!(
            "A `.branchtargets` range needs the labels named `{prefix}` and a number."
        ));
    }
    Ok(target)
}

fn check_spelling(name: &str, is_range: bool) -> Result<(), String> {
    let follows = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$');
    let is_name = match name.as_bytes() {
        [b'a'..=b'z' | b'A'..=b'Z', rest @ ..] => rest.iter().all(follows),
        [b'_' | b'$' | b'%', rest @ ..] => !rest.is_empty() && rest.iter().all(follows),
        _ => false,
    };
    if !is_name {
        return Err(
            "A PTX name starts with a letter, `_`, `$` or `%`, and goes on with letters, digits, `_` and `$`.".into()
        );
    }
    if isa::special_register(&if is_range {
        format!("{name}0")
    } else {
        name.into()
    })
    .is_some()
    {
        return Err(format!("`{name}` would hide a special register."));
    }
    if is_range && name.ends_with(|c: char| c.is_ascii_digit()) {
        return Err("The name of a range cannot end in a digit.".into());
    }
    Ok(())
}

/// Where a name stands that would hide the new one, or be hidden by it.
fn clash(target: &Target, new_name: &str, edits: &[Edit]) -> Option<usize> {
    let is_range = target.is_range();
    let mut resolver = Resolver::new(target.document);
    let visible = edits.iter().find_map(|edit| match is_range {
        true => resolver.resolve_range(new_name, edit.range.start),
        false => resolver.resolve(new_name, edit.range.start),
    });
    let mut clash = visible.map(|symbol| symbol.range.start);
    let scope = target.symbol.as_ref().map(|symbol| &symbol.scope);
    let is_further_in = |other: Symbol| scope.is_some_and(|own| own.start < other.scope.start);
    target
        .document
        .find_words(new_name, is_range, target.scope(), |phrase, word| {
            let is_harmless = !is_range
                && resolver
                    .resolve(phrase.text(word), word.range.start)
                    .is_some_and(is_further_in);
            clash = clash.or((word.role.is_name() && !is_harmless).then_some(word.range.start));
        });
    clash
}

#[cfg(test)]
mod tests {
    use expect_test::{Expect, expect};

    use super::super::fixture::with_cursor;
    use super::*;

    fn renamed(text: &str, new_name: &str) -> String {
        let (document, offset) = with_cursor(text);
        let apply = |edits: Vec<Edit>| {
            let mut text = document.rope().to_string();
            edits
                .into_iter()
                .rev()
                .for_each(|edit| text.replace_range(edit.range, &edit.text));
            text
        };
        rename(&document, offset, new_name).map_or_else(|reason| reason, apply)
    }

    fn check(text: &str, new_name: &str, expected: Expect) {
        expected.assert_eq(&renamed(text, new_name));
    }

    #[test]
    fn a_register_of_a_range_gets_its_own_declaration() {
        check(
            ".entry k() { .reg .b32 %r<20>; add.u32 %r‸1, %r1, %r10; }",
            "%row",
            expect![".entry k() { .reg .b32 %row, %r<20>; add.u32 %row, %row, %r10; }"],
        );
    }

    #[test]
    fn a_range_is_renamed_with_all_its_registers() {
        check(
            ".entry k() { .reg .b32 ‸%r<20>; add.u32 %r1, %rd1, %r10; }",
            "%word",
            expect![".entry k() { .reg .b32 %word<20>; add.u32 %word1, %rd1, %word10; }"],
        );
    }

    #[test]
    fn a_label_is_renamed_in_its_block_alone() {
        check(
            ".entry k() { { w: bra w; } { ‸w: bra w; } }",
            "wait",
            expect![".entry k() { { w: bra w; } { wait: bra wait; } }"],
        );
    }

    #[test]
    fn debug_sections_and_long_initialisers_follow() {
        check(
            ".entry k() { ‸$a: ret; } .section .debug_info { .b64 $a }",
            "start",
            expect![".entry k() { start: ret; } .section .debug_info { .b64 start }"],
        );
        let table = format!(
            ".func ‸f() {{ ret; }} .global .u64 t[] = {{{} f}};",
            "0, ".repeat(2000)
        );
        assert!(renamed(&table, "g").ends_with(" g};"));
    }

    #[test]
    fn a_global_may_take_a_name_that_an_unrelated_function_uses() {
        check(
            ".global .u32 ‸g; .func f(.reg .u32 x) { mov.u32 x, 0; }",
            "x",
            expect![".global .u32 x; .func f(.reg .u32 x) { mov.u32 x, 0; }"],
        );
    }

    #[test]
    fn refuses_what_would_change_the_program() {
        let kernel = ".global .u32 g;\n.entry k() {\n.reg .b32 ‸a, %r<4>;\n{ .reg .b32 inner;\nmov.b32 inner, a; }\nbra later; }";
        let mut reasons = ["g", "%r3", "inner", "later", "%tid", "1a", "a b", "%", ""]
            .map(|name| renamed(kernel, name))
            .to_vec();
        reasons.push(renamed(".entry k() { .reg .b32 ‸%r<4>, %q2; }", "%q"));
        reasons.push(renamed(".entry k() { .reg .b32 ‸%r<4>; }", "%q1"));
        reasons.push(renamed("mov.u32 a, %t‸id.x;", "b"));
        reasons.push(renamed("m‸ov.u32 a, 0;", "b"));
        reasons.push(renamed(
            ".entry k() { t: .branchtargets L<1>; ‸L0: ret; }",
            "b",
        ));
        expect![[r#"
            `g` would clash with the name on line 1.
            `%r3` would clash with the name on line 3.
            `inner` would clash with the name on line 4.
            `later` would clash with the name on line 6.
            `%tid` would hide a special register.
            A PTX name starts with a letter, `_`, `$` or `%`, and goes on with letters, digits, `_` and `$`.
            A PTX name starts with a letter, `_`, `$` or `%`, and goes on with letters, digits, `_` and `$`.
            A PTX name starts with a letter, `_`, `$` or `%`, and goes on with letters, digits, `_` and `$`.
            A PTX name starts with a letter, `_`, `$` or `%`, and goes on with letters, digits, `_` and `$`.
            `%q` would clash with the name on line 1.
            The name of a range cannot end in a digit.
            `%tid` is a special register, which cannot be renamed.
            Only registers, labels, variables and functions can be renamed.
            A `.branchtargets` range needs the labels named `L` and a number."#]]
        .assert_eq(&reasons.join("\n"));
    }
}
