//! Splits a row of an aligned table by what each column holds. Positions are no guide, as pastes
//! lose spaces.

use std::borrow::Cow;

use super::fields::Field;

pub fn cells(line: &str, fields: impl Iterator<Item = Option<Field>>) -> Vec<Cow<'_, str>> {
    // nsys leaves the launch of a copy blank, so its name cannot be found by counting.
    let (line, copy) = line.split_at(line.find("[CUDA ").unwrap_or(line.len()));
    let mut words = Words {
        rest: line,
        spaced: line.contains("  "),
    };
    let mut past_launch = false;
    let cell = |field| {
        let cell = match field {
            Some(Field::Name) if !copy.is_empty() => copy,
            Some(Field::Name) => std::mem::take(&mut words.rest),
            Some(Field::Device) => words.device(),
            _ if past_launch => "",
            Some(Field::Group) => words.group(),
            Some(Field::Range) => words.range(),
            // They are blank for a launch whose call was not traced, and the count of ranges is 0.
            Some(Field::Caller | Field::Thread) if words.rest.starts_with("0 ") => "",
            Some(Field::RangeStyle) if !words.rest.starts_with(char::is_alphabetic) => "",
            Some(Field::Grid | Field::Block) => words.shape(),
            _ => words.cell(),
        };
        // The columns of copies follow, which are blank or dashes for a kernel.
        past_launch |= field == Some(Field::DynamicShared);
        Cow::Borrowed(cell)
    };
    fields.map(cell).collect()
}

/// What is left of a row.
#[derive(Clone, Copy)]
struct Words<'a> {
    rest: &'a str,
    /// Columns are two spaces apart, so one space can stand inside a cell.
    spaced: bool,
}

impl<'a> Words<'a> {
    fn word(&mut self) -> &'a str {
        let (word, rest) = self.rest.split_at(
            self.rest
                .find(char::is_whitespace)
                .unwrap_or(self.rest.len()),
        );
        self.rest = rest.trim_start();
        word
    }

    fn since(&self, start: &'a str) -> &'a str {
        start[..start.len() - self.rest.len()].trim_end()
    }

    /// A number with its groups of digits and its unit, or one word.
    fn cell(&mut self) -> &'a str {
        let start = self.rest;
        self.word();
        while self.since(start).ends_with(|c: char| c.is_ascii_digit()) {
            let mut ahead = *self;
            let next = ahead.word();
            let gap = &start[self.since(start).len()..start.len() - self.rest.len()];
            let is_group = self.spaced
                && gap.chars().count() == 1
                && next.bytes().take_while(u8::is_ascii_digit).count() == 3;
            if !is_group
                && !matches!(
                    next,
                    "ns" | "us" | "µs" | "μs" | "ms" | "s" | "%" | "B" | "KiB" | "MiB"
                )
            {
                break;
            }
            *self = ahead;
        }
        self.since(start)
    }

    fn shape(&mut self) -> &'a str {
        let start = self.rest;
        if self.word() != "-" {
            self.word();
            self.word();
        }
        self.since(start)
    }

    /// Any text up to its style, which old versions lack. It is blank for launches in no range, and
    /// the row then starts with numbers.
    fn range(&mut self) -> &'a str {
        let styled = [" PushPop ", " StartEnd "].map(|style| self.rest.find(style));
        let mut ahead = *self;
        let is_blank = (0..2).all(|_| ahead.word().bytes().all(|byte| byte.is_ascii_digit()));
        let end = match styled.into_iter().flatten().min() {
            Some(end) => end,
            None if is_blank => 0,
            None => self.rest.find("  ").unwrap_or(0),
        };
        let (range, rest) = self.rest.split_at(end);
        self.rest = rest.trim_start();
        range
    }

    /// Only the first row of a group has its label.
    fn group(&mut self) -> &'a str {
        let labelled = self
            .rest
            .split_once(':')
            .filter(|(label, _)| label.starts_with(char::is_alphabetic));
        let (label, rest) = labelled.unwrap_or(("", self.rest));
        self.rest = rest.trim_start();
        label
    }

    /// Takes the device's name and the numbers of the context and the stream, which leaves the
    /// kernel's name.
    fn device(&mut self) -> &'a str {
        while self.rest.starts_with('-') {
            self.word();
        }
        let start = self.rest;
        let mut device = [""; 2];
        let mut numbers = 0;
        while !self.rest.is_empty()
            && (numbers < 2
                || self
                    .rest
                    .starts_with(|c: char| c.is_ascii_digit() || c == '-'))
        {
            let before = self.since(start);
            match self.word() {
                "-" => {}
                word if word.bytes().all(|byte| byte.is_ascii_digit()) => {
                    device = [device[1], before];
                    numbers += 1;
                }
                _ => numbers = 0,
            }
        }
        device[0]
    }
}
