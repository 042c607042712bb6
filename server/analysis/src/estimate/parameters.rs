//! Tells pointers, sizes and floats apart, which machine code does not.

use base::names;
use model::code::{KernelCode, ParameterKind};
use ptx::syntax::Syntax;
use ptx::{Document, Function};

const INTEGER_WORDS: [&str; 8] = [
    "int", "unsigned", "signed", "long", "short", "char", "bool", "const",
];

/// By the types in a C++ symbol, else by the kernel's PTX. That cannot tell 64-bit sizes from
/// pointers, so those are left to their use.
pub fn declare_parameters(
    code: &mut KernelCode,
    symbol: &str,
    ptx: Option<(&Document, &Function)>,
) {
    let signature = names::signature(symbol);
    let types = types_in(&signature);
    if types.len() == code.parameters.len() {
        for (parameter, name) in code.parameters.iter_mut().zip(types) {
            parameter.kind = kind_of(name).or(parameter.kind);
        }
    }
    let Some((document, entry)) = ptx else { return };
    let header = document.statement(entry.statements.start).syntax_alone();
    if let Syntax::Function(header) = &*header {
        for (parameter, declared) in code.parameters.iter_mut().zip(&header.parameters) {
            if parameter.kind.is_none() && declared.is_integer() && parameter.bytes < 8 {
                parameter.kind = Some(ParameterKind::Integer);
            }
        }
    }
}

/// Those of the last list in parentheses.
fn types_in(signature: &str) -> Vec<&str> {
    let mut types = Vec::new();
    let Some(rest) = signature.strip_suffix(')') else {
        return types;
    };
    let mut depth = 0;
    let mut end = rest.len();
    for (at, character) in rest.char_indices().rev() {
        match character {
            ')' | '>' => depth += 1,
            '(' | '<' if depth > 0 => depth -= 1,
            ',' | '(' if depth == 0 => {
                types.push(rest[at + 1..end].trim());
                end = at;
                if character == '(' {
                    break;
                }
            }
            _ => {}
        }
    }
    types.reverse();
    types
}

fn kind_of(name: &str) -> Option<ParameterKind> {
    let mut words = name.split_whitespace();
    if name.contains('*') && !name.ends_with('>') {
        Some(ParameterKind::Pointer)
    } else if matches!(name, "float" | "double") {
        Some(ParameterKind::Float)
    } else if !name.is_empty() && words.all(|word| INTEGER_WORDS.contains(&word)) {
        Some(ParameterKind::Integer)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_tells_a_size_from_a_pointer() {
        let types =
            types_in("void k<(int)2, P<a, b>>(float const*, unsigned long, P<a, b*>, double)");
        let kinds: Vec<_> = types.into_iter().map(kind_of).collect();
        use ParameterKind::{Float, Integer, Pointer};
        assert_eq!(kinds, [Some(Pointer), Some(Integer), None, Some(Float)]);
        assert!(types_in("plain_name").is_empty());
    }
}
