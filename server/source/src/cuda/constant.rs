//! The integer expressions of a launch, kept until a template's arguments and the headers'
//! constants are known.

use std::sync::Arc;

/// Constants may be defined by each other, in a circle or doubling at each step.
const MAX_STEPS: u32 = 200;

#[derive(Debug, Clone, PartialEq)]
pub enum Expression {
    Number(i64),
    /// A macro, or a constant outside any function.
    Global(String),
    /// A parameter of the template that the expression is in.
    TemplateParameter(String),
    /// `sizeof` of a template's type parameter.
    SizeOf(String),
    Binary(&'static str, Arc<[Expression; 2]>),
    Conditional(Arc<[Expression; 3]>),
    Dim3(Arc<[Expression; 3]>),
    /// `.x`, `.y` or `.z`.
    Dimension(Arc<Expression>, usize),
    /// Only the run decides it, or it is beyond this reader.
    Unknown,
}

pub const OPERATORS: [&str; 20] = [
    "+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "<", ">", "<=", ">=", "==", "!=", "&&",
    "||", "min", "max",
];

pub struct Evaluator<'a> {
    pub global: &'a dyn Fn(&str) -> Vec<&'a Expression>,
    /// Each parameter's argument, as the demangled name spells it.
    pub template_arguments: &'a [(&'a str, &'a str)],
}

impl Evaluator<'_> {
    pub fn number(&self, expression: &Expression) -> Option<i64> {
        self.scalar(expression, &mut 0)
    }

    /// A number is a `dim3` whose other dimensions are 1.
    pub fn dim3(&self, expression: &Expression) -> Option<[i64; 3]> {
        self.value(expression, &mut 0)
    }

    fn scalar(&self, expression: &Expression, steps: &mut u32) -> Option<i64> {
        self.value(expression, steps).map(|[x, ..]| x)
    }

    fn value(&self, expression: &Expression, steps: &mut u32) -> Option<[i64; 3]> {
        *steps += 1;
        if *steps > MAX_STEPS {
            return None;
        }
        let number = match expression {
            Expression::Number(number) => *number,
            Expression::Global(name) => return self.agreed_value(name, steps),
            Expression::TemplateParameter(name) => template_number(self.argument(name)?)?,
            Expression::SizeOf(name) => size_of_type(self.argument(name)?)?,
            Expression::Binary(operator, sides) => apply(
                operator,
                self.scalar(&sides[0], steps)?,
                self.scalar(&sides[1], steps)?,
            )?,
            Expression::Conditional(parts) => {
                let taken = if self.scalar(&parts[0], steps)? != 0 {
                    1
                } else {
                    2
                };
                return self.value(&parts[taken], steps);
            }
            Expression::Dim3(parts) => {
                let [x, y, z] = &**parts;
                return Some([
                    self.scalar(x, steps)?,
                    self.scalar(y, steps)?,
                    self.scalar(z, steps)?,
                ]);
            }
            Expression::Dimension(of, index) => self.value(of, steps)?[*index],
            Expression::Unknown => return None,
        };
        Some([number, 1, 1])
    }

    /// A name with several definitions, as under `#if` and `#else`, has a value only if they agree.
    fn agreed_value(&self, name: &str, steps: &mut u32) -> Option<[i64; 3]> {
        let mut values = (self.global)(name)
            .into_iter()
            .map(|definition| self.value(definition, steps));
        let first = values.next()??;
        values.all(|other| other == Some(first)).then_some(first)
    }

    fn argument(&self, parameter: &str) -> Option<&str> {
        self.template_arguments
            .iter()
            .find(|(name, _)| *name == parameter)
            .map(|(_, argument)| *argument)
    }
}

fn apply(operator: &str, left: i64, right: i64) -> Option<i64> {
    match operator {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "/" => left.checked_div(right),
        "%" => left.checked_rem(right),
        "<<" => left.checked_mul(2i64.checked_pow(right.try_into().ok()?)?),
        ">>" => left.checked_shr(right.try_into().ok()?),
        "&" => Some(left & right),
        "|" => Some(left | right),
        "^" => Some(left ^ right),
        "<" => Some((left < right).into()),
        ">" => Some((left > right).into()),
        "<=" => Some((left <= right).into()),
        ">=" => Some((left >= right).into()),
        "==" => Some((left == right).into()),
        "!=" => Some((left != right).into()),
        "&&" => Some((left != 0 && right != 0).into()),
        "||" => Some((left != 0 || right != 0).into()),
        "min" => Some(left.min(right)),
        "max" => Some(left.max(right)),
        _ => None,
    }
}

/// As in `1'024u` or `0x100`.
pub fn integer_literal(text: &str) -> Option<i64> {
    let digits = text.to_lowercase().replace('\'', "");
    let digits = digits.trim_end_matches(['u', 'l', 'z']);
    let (digits, radix) = match digits.as_bytes() {
        [b'0', b'x', ..] => (&digits[2..], 16),
        [b'0', b'b', ..] => (&digits[2..], 2),
        [b'0', _, ..] => (digits, 8),
        _ => (digits, 10),
    };
    i64::from_str_radix(digits, radix).ok()
}

/// A template's argument as it is demangled: `32`, `(unsigned int)32` or `true`.
pub fn template_number(argument: &str) -> Option<i64> {
    match argument.rsplit(')').next()? {
        "true" => Some(1),
        "false" => Some(0),
        number => integer_literal(number),
    }
}

/// Of the types that have one size on every platform that CUDA runs on.
pub fn size_of_type(name: &str) -> Option<i64> {
    let words: Vec<_> = name
        .split_whitespace()
        .filter(|word| !["const", "signed", "unsigned"].contains(word))
        .collect();
    let name = words.join(" ");
    let name = name
        .trim_start_matches("std::")
        .trim_start_matches("__")
        .trim_start_matches("nv_");
    let scalar = |name: &str| match name.strip_prefix('u').unwrap_or(name) {
        "char" | "bool" | "int8_t" => Some(1),
        "short" | "half" | "bfloat16" | "int16_t" => Some(2),
        "" | "int" | "float" | "int32_t" => Some(4),
        "double" | "long long" | "longlong" | "size_t" | "int64_t" => Some(8),
        _ => None,
    };
    let vector = || {
        let (element, count) = name.split_at_checked(name.len().checked_sub(1)?)?;
        Some(
            scalar(element)?
                * count
                    .parse::<i64>()
                    .ok()
                    .filter(|count| (1..=4).contains(count))?,
        )
    };
    scalar(name).or_else(vector)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_and_sizes() {
        let literals = ["256", "1'024u", "0x20", "010", "0", "1.5f"].map(integer_literal);
        assert_eq!(
            literals,
            [Some(256), Some(1024), Some(32), Some(8), Some(0), None]
        );
        let sizes = [
            "float",
            "unsigned",
            "uint4",
            "__nv_bfloat162",
            "std::uint64_t",
            "long",
            "Tile",
        ]
        .map(size_of_type);
        assert_eq!(
            sizes,
            [Some(4), Some(4), Some(16), Some(4), Some(8), None, None]
        );
    }
}
