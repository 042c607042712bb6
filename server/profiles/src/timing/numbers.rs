//! Numbers as any locale writes them, with their units.

/// A cell such as `1.491.586`, `11.724ms` or `69,08 %`.
#[derive(Clone, Copy)]
pub struct Quantity<'a> {
    digits: &'a str,
    unit: &'a str,
}

const TIME_UNITS: &[(&[&str], f64)] = &[
    (&["ns", "nsec", "nsecond"], 1.0),
    (&["us", "µs", "μs", "usec", "usecond"], 1e3),
    (&["ms", "msec", "msecond"], 1e6),
    (&["s", "sec", "second"], 1e9),
];
/// `KB` is nvprof's and `Kbyte` is ncu's.
const SIZE_UNITS: &[(&[&str], f64)] = &[
    (&["", "b", "byte", "bytes"], 1.0),
    (&["kb", "kib"], 1024.0),
    (&["kbyte"], 1e3),
    (&["mbyte"], 1e6),
    (&["gbyte"], 1e9),
    (&["tbyte"], 1e12),
];
const COUNT_UNITS: &[(&[&str], f64)] =
    &[(&["kcycle"], 1e3), (&["mcycle"], 1e6), (&["gcycle"], 1e9)];

impl<'a> Quantity<'a> {
    /// A unit in the cell wins over `column_unit`.
    pub fn new(cell: &'a str, column_unit: &'a str) -> Option<Self> {
        let cell = cell.trim();
        let (digits, unit) = cell.split_at(cell.rfind(|c: char| c.is_ascii_digit())? + 1);
        let unit = if unit.is_empty() {
            column_unit
        } else {
            unit.trim_start()
        };
        let is_number = digits.starts_with(|c: char| c.is_ascii_digit()) && !is_not_a_number(cell);
        is_number.then_some(Self { digits, unit })
    }

    pub fn has_unit(self) -> bool {
        !self.unit.is_empty()
    }

    pub fn decimal(self) -> Option<f64> {
        self.value(false)
    }

    pub fn percent(self) -> Option<f64> {
        if self.unit == "%" {
            self.decimal()
        } else {
            None
        }
    }

    pub fn count<T: TryFrom<u64>>(self) -> Option<T> {
        T::try_from(self.amount()?.round() as u64).ok()
    }

    /// Of things that are counted whole, though a mean of them need not be.
    pub fn amount(self) -> Option<f64> {
        self.scaled(self.scale(COUNT_UNITS).unwrap_or(1.0))
    }

    /// Without a unit it is in nanoseconds.
    pub fn nanoseconds(self) -> Option<f64> {
        self.scaled(if self.has_unit() {
            self.scale(TIME_UNITS)?
        } else {
            1.0
        })
    }

    /// `None` for nsys's megabytes, which are too coarse to give bytes.
    pub fn bytes(self) -> Option<f64> {
        self.scaled(self.scale(SIZE_UNITS)?)
    }

    /// Whether it is in ncu's kilobytes with two decimals, and so up to 5 bytes off.
    pub fn is_rounded_size(self) -> bool {
        let decimals = self
            .digits
            .rsplit_once(['.', ','])
            .map(|(_, decimals)| decimals.len());
        self.scale(SIZE_UNITS) == Some(1e3) && decimals.is_none_or(|decimals| decimals < 3)
    }

    fn scale(self, units: &[(&[&str], f64)]) -> Option<f64> {
        let unit = self.unit.strip_suffix("/block").unwrap_or(self.unit);
        units
            .iter()
            .find(|(names, _)| names.iter().any(|name| name.eq_ignore_ascii_case(unit)))
            .map(|unit| unit.1)
    }

    fn scaled(self, scale: f64) -> Option<f64> {
        Some(self.value(scale == 1.0)? * scale)
    }

    /// Only a form like `1.234` or `1,234` has two readings. The tools print whole numbers of the
    /// smallest unit, and always print decimals for a larger one, so `whole` settles it.
    fn value(self, whole: bool) -> Option<f64> {
        if let Ok(plain) = self.digits.parse::<u64>() {
            return Some(plain as f64);
        }
        let decimal_mark = self.digits.rfind(['.', ',']).filter(|&at| {
            let before = &self.digits[..at];
            let after = &self.digits[at + 1..];
            let like_a_group = after.len() == 3 && before.len() <= 3 && !before.starts_with('0');
            !(before.contains(&self.digits[at..=at]) || whole && like_a_group)
        });
        let mut plain = String::with_capacity(self.digits.len());
        for (at, c) in self.digits.char_indices() {
            match c {
                _ if Some(at) == decimal_mark => plain.push('.'),
                '.' | ',' | '\'' | '’' => {}
                _ if c.is_whitespace() => {}
                _ => plain.push(c),
            }
        }
        plain.parse().ok().filter(|value: &f64| value.is_finite())
    }
}

/// As `nan`, `(!) nan`, and from Windows `-nan(ind)` and `1.#QNAN`.
pub fn is_not_a_number(cell: &str) -> bool {
    let word = cell.trim_start_matches(['(', '!', ')', ' ', '-']);
    let word = word.trim_end().trim_end_matches("(ind)");
    word.eq_ignore_ascii_case("nan") || word.starts_with("1.#")
}

/// The sides in `(32, 8, 1)`, `(32 8 1)` or `32    8    1`.
pub fn shape<T: std::str::FromStr>(cell: &str) -> Option<[T; 3]> {
    let mut sides = cell
        .split(|c: char| !c.is_ascii_digit())
        .filter(|side| !side.is_empty())
        .map(str::parse);
    let shape = [
        sides.next()?.ok()?,
        sides.next()?.ok()?,
        sides.next()?.ok()?,
    ];
    sides.next().is_none().then_some(shape)
}

pub fn threads(block: [u32; 3]) -> Option<u32> {
    block
        .iter()
        .try_fold(1u32, |threads, &side| threads.checked_mul(side))
        .filter(|&threads| threads > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unit_settles_what_a_mark_means() {
        let cases = [
            ("1,491,586", "ns", 1_491_586.0),
            ("1.491.586", "nsecond", 1_491_586.0),
            ("1\u{202f}491\u{202f}586", "ns", 1_491_586.0),
            ("14,91,586", "ns", 1_491_586.0),
            ("41,439", "ns", 41_439.0),
            ("41.439", "ns", 41_439.0),
            ("41.439", "us", 41_439.0),
            ("41,439us", "ms", 41_439.0),
            ("1.487,5", "us", 1_487_500.0),
            ("1,487.500", "ns", 1_487.5),
            ("1,5E+03", "ns", 1_500.0),
            ("2 s", "", 2e9),
        ];
        for (cell, unit, nanoseconds) in cases {
            let read = Quantity::new(cell, unit)
                .and_then(Quantity::nanoseconds)
                .unwrap();
            assert!(
                (read - nanoseconds).abs() < 1e-6,
                "{cell} {unit} gave {read}"
            );
        }
        for cell in ["", "-", "n/a", "-5", "3 furlongs", "1e999"] {
            assert_eq!(
                Quantity::new(cell, "ns").and_then(Quantity::nanoseconds),
                None,
                "{cell}"
            );
        }
    }
}
