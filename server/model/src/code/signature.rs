//! What a mangled name says about a kernel's parameters.

use super::{KernelCode, ParameterKind};

const INTEGER_WORDS: [&str; 7] = ["bool", "char", "int", "long", "short", "signed", "unsigned"];

impl KernelCode {
    /// Use alone cannot tell a pointer from a pitch in bytes that a loop adds to it.
    pub fn take_kinds_from(&mut self, symbol: &str) {
        let signature = base::names::signature(symbol);
        let types = parameter_types(&signature);
        if types.len() == self.parameters.len() {
            for (parameter, name) in self.parameters.iter_mut().zip(types) {
                parameter.kind = parameter.kind.or(kind(name));
            }
        }
    }
}

/// Between the last pair of parentheses.
fn parameter_types(signature: &str) -> Vec<&str> {
    let Some(text) = signature.strip_suffix(')') else {
        return Vec::new();
    };
    let mut types = Vec::new();
    let mut end = text.len();
    let mut depth = 0;
    for (index, letter) in text.char_indices().rev() {
        match letter {
            ',' | '(' if depth == 0 => {
                types.insert(0, text[index + 1..end].trim());
                end = index;
                if letter == '(' {
                    break;
                }
            }
            ')' | '>' => depth += 1,
            '(' | '<' => depth -= 1,
            _ => {}
        }
    }
    types
}

fn kind(name: &str) -> Option<ParameterKind> {
    match name {
        "float" | "double" => Some(ParameterKind::Float),
        _ if name.ends_with(['*', '&']) => Some(ParameterKind::Pointer),
        _ if name.split(' ').all(|word| INTEGER_WORDS.contains(&word)) => {
            Some(ParameterKind::Integer)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::ParameterKind::{Float, Integer, Pointer};
    use crate::fixture::kernel;

    #[test]
    fn kinds_come_from_a_name_with_as_many_parameters() {
        let kinds = |symbol| {
            let mut code = kernel("EXIT");
            code.take_kinds_from(symbol);
            code.parameters.iter().map(|it| it.kind).collect::<Vec<_>>()
        };
        assert_eq!(
            kinds("_Z1kPKfm4PairIiiEf"),
            [Some(Pointer), Some(Integer), None, Some(Float)]
        );
        assert_eq!(kinds("_Z1kPKf"), [None; 4]);
        assert_eq!(kinds("plain"), [None; 4]);
    }
}
