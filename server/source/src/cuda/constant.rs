//! The expressions of a launch, kept until a template's arguments, the headers' constants and the
//! calls of its host function are known.

use std::sync::Arc;

/// Constants may be defined by each other, in a circle or doubling at each step.
const MAX_STEPS: u32 = 500;
/// What libraries call a division that rounds up, in lower case and without underscores.
const CEILING_DIVISIONS: [&str; 6] = [
    "ceildiv",
    "cdiv",
    "divup",
    "idivup",
    "divceil",
    "divroundup",
];

#[derive(Debug, Clone, PartialEq)]
pub enum Expression {
    Number(i64),
    Float(f64),
    /// A macro, or a name that is declared outside any function.
    Global(String),
    /// With the value that it was declared with, if it still has that.
    Local(Variable, Arc<Expression>),
    /// Of the function that the expression is in, by its index.
    Parameter(Variable, usize),
    /// A parameter of the template that the expression is in.
    TemplateParameter(String),
    /// `sizeof` of a template's type parameter.
    SizeOf(String),
    Convert(Conversion, Arc<Expression>),
    Binary(&'static str, Arc<[Expression; 2]>),
    Conditional(Arc<[Expression; 3]>),
    Call(String, Arc<[Expression]>),
    Dim3(Arc<[Expression; 3]>),
    /// `.x`, `.y` or `.z`.
    Dimension(Arc<Expression>, usize),
    /// Only the run decides it, or it is beyond this reader.
    Unknown,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Variable {
    pub name: Arc<str>,
    /// The byte at which it is declared, which tells namesakes apart. 0 for a global.
    pub declared_at: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Conversion {
    Integer,
    Float,
    Ceiling,
    Floor,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Integer(i64),
    Float(f64),
    Dim3([i64; 3]),
    /// Whatever this variable holds at run time.
    Open(Variable),
}

pub const OPERATORS: [&str; 20] = [
    "+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "<", ">", "<=", ">=", "==", "!=", "&&",
    "||", "min", "max",
];

pub trait Globals {
    /// All that a macro or a global constant of this name may stand for.
    fn definitions_of(&self, name: &str) -> Vec<&Expression>;
}

#[derive(Clone, Copy)]
pub struct Evaluator<'a> {
    pub globals: &'a dyn Globals,
    /// Each parameter's argument, as the demangled name spells it.
    pub template_arguments: &'a [(&'a str, &'a str)],
    /// What the function was called with.
    pub arguments: &'a [Option<Value>],
    /// The number to assume for a variable that only the run decides.
    pub assumed: &'a dyn Fn(&Variable) -> Option<i64>,
}

impl Evaluator<'_> {
    pub fn evaluate(&self, expression: &Expression) -> Option<Value> {
        self.value(expression, &mut 0)
    }

    pub fn number(&self, expression: &Expression) -> Option<i64> {
        self.integer(expression, &mut 0)
    }

    pub fn dim3(&self, expression: &Expression) -> Option<[i64; 3]> {
        self.sides(expression, &mut 0)
    }

    /// A number is a `dim3` whose other dimensions are 1.
    fn sides(&self, expression: &Expression, steps: &mut u32) -> Option<[i64; 3]> {
        match self.closed(expression, steps)? {
            Value::Dim3(sides) => Some(sides),
            Value::Integer(number) => Some([number, 1, 1]),
            Value::Float(number) => Some([number as i64, 1, 1]),
            Value::Open(_) => None,
        }
    }

    fn integer(&self, expression: &Expression, steps: &mut u32) -> Option<i64> {
        self.sides(expression, steps).map(|[x, ..]| x)
    }

    fn closed(&self, expression: &Expression, steps: &mut u32) -> Option<Value> {
        match self.value(expression, steps)? {
            Value::Open(variable) => (self.assumed)(&variable).map(Value::Integer),
            value => Some(value),
        }
    }

    fn value(&self, expression: &Expression, steps: &mut u32) -> Option<Value> {
        *steps += 1;
        if *steps > MAX_STEPS {
            return None;
        }
        let or_open = |value: Option<Value>, variable: &Variable| {
            value.unwrap_or_else(|| Value::Open(variable.clone()))
        };
        Some(match expression {
            Expression::Number(number) => Value::Integer(*number),
            Expression::Float(number) => Value::Float(*number),
            Expression::Global(name) => {
                let variable = Variable {
                    name: name.as_str().into(),
                    declared_at: 0,
                };
                or_open(self.agreed_value(name, &[], steps), &variable)
            }
            Expression::Local(variable, value) => or_open(self.value(value, steps), variable),
            Expression::Parameter(variable, index) => {
                or_open(self.arguments.get(*index).cloned().flatten(), variable)
            }
            Expression::TemplateParameter(name) => {
                Value::Integer(template_number(self.argument(name)?)?)
            }
            Expression::SizeOf(name) => Value::Integer(size_of_type(self.argument(name)?)?),
            Expression::Convert(conversion, of) => match (conversion, self.closed(of, steps)?) {
                (Conversion::Integer, Value::Float(number)) => Value::Integer(number as i64),
                (Conversion::Integer, other) => other,
                (Conversion::Float, value) => Value::Float(value.float()?),
                (Conversion::Ceiling, value) => Value::Float(value.float()?.ceil()),
                (Conversion::Floor, value) => Value::Float(value.float()?.floor()),
            },
            Expression::Binary(operator, sides) => {
                let left = self.closed(&sides[0], steps)?;
                let right = self.closed(&sides[1], steps)?;
                match (&left, &right) {
                    (Value::Integer(left), Value::Integer(right)) => {
                        Value::Integer(apply(operator, *left, *right)?)
                    }
                    _ => Value::Float(apply_to_floats(operator, left.float()?, right.float()?)?),
                }
            }
            Expression::Conditional(parts) => {
                let holds = self.closed(&parts[0], steps)?.float()? != 0.0;
                self.value(if holds { &parts[1] } else { &parts[2] }, steps)?
            }
            Expression::Call(name, arguments) => self.call(name, arguments, steps)?,
            Expression::Dim3(parts) => {
                let [x, y, z] = &**parts;
                Value::Dim3([
                    self.integer(x, steps)?,
                    self.integer(y, steps)?,
                    self.integer(z, steps)?,
                ])
            }
            Expression::Dimension(of, index) => Value::Integer(self.sides(of, steps)?[*index]),
            Expression::Unknown => return None,
        })
    }

    fn call(&self, name: &str, arguments: &[Expression], steps: &mut u32) -> Option<Value> {
        let arguments: Vec<_> = arguments.iter().map(|it| self.closed(it, steps)).collect();
        if !self.globals.definitions_of(name).is_empty() {
            let result = self.agreed_value(name, &arguments, steps);
            return result.filter(|value| !matches!(value, Value::Open(_)));
        }
        let plain_name = name.to_lowercase().replace('_', "");
        match arguments[..] {
            [Some(Value::Integer(size)), Some(Value::Integer(step))]
                if CEILING_DIVISIONS.contains(&&*plain_name) =>
            {
                let rounded = size.checked_add(step.checked_sub(1)?)?;
                rounded.checked_div(step).map(Value::Integer)
            }
            _ => None,
        }
    }

    /// A name with several definitions, as under `#if` and `#else`, has a value only if they agree.
    fn agreed_value(
        &self,
        name: &str,
        arguments: &[Option<Value>],
        steps: &mut u32,
    ) -> Option<Value> {
        let inner = Evaluator { arguments, ..*self };
        let mut values = self
            .globals
            .definitions_of(name)
            .into_iter()
            .map(|definition| inner.value(definition, steps));
        let first = values.next()?;
        values.all(|other| other == first).then_some(first)?
    }

    fn argument(&self, parameter: &str) -> Option<&str> {
        self.template_arguments
            .iter()
            .find(|(name, _)| *name == parameter)
            .map(|(_, argument)| *argument)
    }
}

impl Value {
    fn float(&self) -> Option<f64> {
        match *self {
            Self::Integer(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            Self::Dim3(_) | Self::Open(_) => None,
        }
    }
}

fn apply_to_floats(operator: &str, left: f64, right: f64) -> Option<f64> {
    let result = match operator {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "/" => left / right,
        "min" => left.min(right),
        "max" => left.max(right),
        _ => return None,
    };
    result.is_finite().then_some(result)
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

/// As in `0.5f` or `1e6`.
pub fn float_literal(text: &str) -> Option<f64> {
    text.trim_end_matches(['f', 'F', 'l', 'L']).parse().ok()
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
