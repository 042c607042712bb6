//! A missing `;` makes one statement of two lines. While the second is being typed, it is read as
//! if the `;` were there.

use ptx::{Document, Phrase, Role, StatementKind, isa};

/// The document with the `;` that the line above the cursor lacks, if it lacks one. The cursor is
/// then one byte on.
pub fn supplied(document: &Document, offset: usize) -> Option<Document> {
    place_of_missing(document, offset).map(|place| document.edit(place..place, ";"))
}

fn place_of_missing(document: &Document, offset: usize) -> Option<usize> {
    let line_start = document.line_range(document.line_at(offset)).start;
    let statement = document.statement(document.statements_in(0..offset).end.checked_sub(1)?);
    let range = statement.range();
    if range.start >= line_start || range.end <= line_start {
        return None;
    }
    let above = statement.phrase_before(line_start);
    let is_whole = match statement.kind() {
        StatementKind::Instruction => is_whole_instruction(&above),
        StatementKind::Declaration => above
            .code()
            .any(|word| matches!(word.role, Role::Declares(_))),
        _ => false,
    };
    let depth: i32 = above.code().map(|word| word.role.depth_change()).sum();
    let last = above.code().next_back()?;
    (is_whole && depth == 0 && can_end_statement(last.role)).then_some(last.range.end)
}

/// It has an operand, or needs none. Compilers put the operands of `call` on the lines below it.
fn is_whole_instruction(phrase: &Phrase) -> bool {
    let mut from_opcode = phrase.code().skip_while(|word| word.role != Role::Opcode);
    let has_operand = from_opcode.any(|word| !matches!(word.role, Role::Opcode | Role::Modifier));
    let needs_none = |form: &isa::Form| form.operands.iter().all(|operand| operand.optional);
    has_operand
        || isa::instruction(&phrase.mnemonic())
            .is_some_and(|entry| entry.forms.iter().any(needs_none))
}

fn can_end_statement(role: Role) -> bool {
    match role {
        Role::Mark(mark) => matches!(mark, b']' | b'}' | b')' | b'>'),
        _ => true,
    }
}
