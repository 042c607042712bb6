//! The operands of nvdisasm's text.

#[derive(Debug, Clone, PartialEq)]
pub struct Operand {
    pub value: Value,
    /// `-R0`. A number holds its own sign.
    pub is_negated: bool,
    /// `~R0` or `!P0`.
    pub is_inverted: bool,
    /// `|R0|`.
    pub is_absolute: bool,
    /// A part of the register, as in `H0_H0` or `B1`.
    pub selector: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Register(Register),
    /// Written in hexadecimal.
    Integer(i64),
    /// Written in decimal. Its width is that of the instruction.
    Float(f64),
    Constant {
        bank: u32,
        address: Address,
    },
    /// Without its descriptor.
    Memory(Address),
    /// A special register, a scoreboard, a function, or anything else.
    Name(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Register {
    pub file: File,
    /// `None` for `RZ`, which reads 0, and `PT`, which reads true.
    pub index: Option<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum File {
    General,
    Uniform,
    Predicate,
    UniformPredicate,
}

/// The sum of its terms and its offset.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Address {
    /// Without `RZ` and `URZ`.
    pub terms: Vec<Term>,
    pub offset: i64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Term {
    pub register: Register,
    /// 4 for `R2.X4`.
    pub scale: u32,
    /// 64 for `R2.64` and 32 for `R2.U32`. Where it is not written, the instruction decides.
    pub bits: Option<u32>,
}

impl Operand {
    pub(crate) fn parse(text: &str) -> Self {
        let mut operand = Self {
            value: Value::Integer(0),
            is_negated: false,
            is_inverted: false,
            is_absolute: false,
            selector: None,
        };
        if let Some(number) = number(text) {
            operand.value = number;
            return operand;
        }
        operand.is_negated = text.starts_with('-');
        operand.is_inverted = text.starts_with(['~', '!']);
        operand.is_absolute = text.contains('|');
        let bare = text
            .trim_start_matches(['-', '~', '!'])
            .replace(['|', ' '], "")
            .replace(".reuse", "");
        let (name, selector) = match bare.rfind(']') {
            Some(end) => (&bare[..=end], bare[end + 1..].trim_start_matches('.')),
            None => bare.split_once('.').unwrap_or((&bare, "")),
        };
        match Register::parse(name)
            .map(Value::Register)
            .or_else(|| bracketed(name))
        {
            Some(value) => {
                operand.value = value;
                operand.selector = (!selector.is_empty()).then(|| selector.into());
            }
            None => operand.value = Value::Name(bare),
        }
        operand
    }

    pub fn register(&self) -> Option<Register> {
        match self.value {
            Value::Register(register) => Some(register),
            _ => None,
        }
    }

    pub fn is_predicate(&self) -> bool {
        self.register().is_some_and(Register::is_predicate)
    }
}

impl Register {
    fn parse(name: &str) -> Option<Self> {
        let files = [
            ("R", "Z", File::General),
            ("UR", "Z", File::Uniform),
            ("P", "T", File::Predicate),
            ("UP", "T", File::UniformPredicate),
        ];
        files.into_iter().find_map(|(prefix, constant, file)| {
            let rest = name.strip_prefix(prefix)?;
            let index = if rest == constant {
                None
            } else {
                Some(rest.parse().ok()?)
            };
            Some(Self { file, index })
        })
    }

    pub fn is_predicate(self) -> bool {
        matches!(self.file, File::Predicate | File::UniformPredicate)
    }

    /// A later register of a pair or a vector.
    pub fn plus(self, count: u32) -> Self {
        let later = |index: u8| u8::try_from(u32::from(index) + count).ok();
        Self {
            index: self.index.and_then(later),
            ..self
        }
    }
}

fn number(text: &str) -> Option<Value> {
    if let Some(integer) = hexadecimal(text) {
        return Some(Value::Integer(integer));
    }
    match text.trim_start_matches(['+', '-']) {
        "QNAN" | "SNAN" => Some(Value::Float(f64::NAN)),
        digits if digits == "INF" || digits.starts_with(|first: char| first.is_ascii_digit()) => {
            text.parse().ok().map(Value::Float)
        }
        _ => None,
    }
}

fn hexadecimal(text: &str) -> Option<i64> {
    let digits = text.trim_start_matches('-').strip_prefix("0x")?;
    let magnitude = u64::from_str_radix(digits, 16).ok()? as i64;
    Some(if text.starts_with('-') {
        magnitude.wrapping_neg()
    } else {
        magnitude
    })
}

/// `[R2+0x8]`, `desc[UR4][R2.64]` or `c[0x0][0x160]`.
fn bracketed(text: &str) -> Option<Value> {
    let (prefix, last) = text.strip_suffix(']')?.rsplit_once('[')?;
    let address = address(last)?;
    if prefix.is_empty() || prefix.starts_with("desc[") {
        return Some(Value::Memory(address));
    }
    let bank = hexadecimal(prefix.strip_prefix("c[")?.strip_suffix(']')?)?;
    Some(Value::Constant {
        bank: bank.try_into().ok()?,
        address,
    })
}

fn address(text: &str) -> Option<Address> {
    let mut address = Address::default();
    for part in text.split('+') {
        if let Some(offset) = hexadecimal(part) {
            address.offset = offset;
            continue;
        }
        let mut words = part.split('.');
        let mut term = Term {
            register: Register::parse(words.next()?)?,
            scale: 1,
            bits: None,
        };
        for word in words {
            match word {
                "64" => term.bits = Some(64),
                "U32" => term.bits = Some(32),
                _ => term.scale = word.strip_prefix('X')?.parse().ok()?,
            }
        }
        if term.register.index.is_some() {
            address.terms.push(term);
        }
    }
    Some(address)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn register(file: File, index: u8) -> Register {
        Register {
            file,
            index: Some(index),
        }
    }

    #[test]
    fn a_register_has_its_signs_and_its_selector() {
        let operand = Operand::parse("-|R12|.reuse.H0_H0");
        assert_eq!(operand.register(), Some(register(File::General, 12)));
        assert!(operand.is_negated && operand.is_absolute && !operand.is_inverted);
        assert_eq!(operand.selector.as_deref(), Some("H0_H0"));
        assert!(Operand::parse("!UPT").is_predicate());
    }

    #[test]
    fn hexadecimal_is_an_integer_and_decimal_a_float() {
        assert_eq!(Operand::parse("-0x20").value, Value::Integer(-32));
        assert_eq!(Operand::parse("2").value, Value::Float(2.0));
        assert_eq!(Operand::parse("-1.5e-03").value, Value::Float(-0.0015));
        assert_eq!(Operand::parse("+INF").value, Value::Float(f64::INFINITY));
    }

    #[test]
    fn an_address_is_a_sum() {
        let terms = vec![
            Term {
                register: register(File::General, 5),
                scale: 4,
                bits: None,
            },
            Term {
                register: register(File::Uniform, 6),
                scale: 1,
                bits: None,
            },
        ];
        let expected = Value::Memory(Address {
            terms,
            offset: -0x200,
        });
        assert_eq!(Operand::parse("[R5.X4+UR6+-0x200]").value, expected);
        let expected = Value::Constant {
            bank: 0,
            address: Address::default(),
        };
        assert_eq!(Operand::parse("c[0x0][RZ]").value, expected);
    }

    #[test]
    fn anything_else_is_a_name() {
        for text in ["SR_TID.X", "gdesc[UR4]", "PR", "2D", "R999", "[R1+"] {
            assert_eq!(Operand::parse(text).value, Value::Name(text.into()));
        }
    }
}
