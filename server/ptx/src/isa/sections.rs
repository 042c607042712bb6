//! The format of the files in `data/`.
//!
//! A file is a list of sections: a `[heading]`, then lines of `key: value`. `#` starts a comment
//! line.
//!
//! | Key | Value |
//! |---|---|
//! | `does` | The summary |
//! | `link` | The anchor in NVIDIA's PTX ISA document |
//! | `needs` | The least ISA version and target of the example |
//! | `example` | A line of PTX; may be repeated |
//! | `form` | Operands, separated by spaces, with `?` after an optional one; may be repeated |
//! | `takes` | Modifiers from `shared.txt`: single ones, and groups by their heading |
//! | `type` | A special register's type |
//! | `like` | An earlier section, which supplies whatever this one leaves out |
//! | `.a .b` | The meaning of these modifiers here |
//! | anything else | The meaning of these operands here; `shared.txt` has the usual ones |
//!
//! `[add .f16 .f16x2]` is `add` when it has one of those modifiers, and is `like` `[add]`.
//! In a name, `{0..7}` stands for each number of the range, and `{8..256/8}` for every eighth.

use std::iter::successors;
use std::rc::Rc;

use rustc_hash::FxHashMap;

pub struct Section {
    pub name: &'static str,
    /// The rest of the heading.
    pub others: Vec<&'static str>,
    lines: Vec<(&'static str, &'static str)>,
    like: Option<Rc<Section>>,
}

/// Panics on a fault, since the data is part of the program.
pub fn parse(files: &[&'static str]) -> Vec<Rc<Section>> {
    let mut by_name: FxHashMap<&str, Rc<Section>> = FxHashMap::default();
    let mut sections = Vec::new();
    let lines = files.iter().flat_map(|file| file.lines());
    let mut lines = lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .peekable();
    while let Some(heading) = lines.next() {
        let mut words = heading[1..heading.len() - 1].split(' ');
        let name = words.next().unwrap_or_default();
        let mut section = Section {
            name,
            others: words.collect(),
            lines: Vec::new(),
            like: None,
        };
        while let Some(line) = lines.next_if(|line| line.contains(": ")) {
            section.lines.extend(line.split_once(": "));
        }
        let like = section.own("like").next().map(|like| &by_name[like]);
        section.like = like.or(by_name.get(name)).cloned();
        let section = Rc::new(section);
        by_name.entry(name).or_insert_with(|| section.clone());
        sections.push(section);
    }
    sections
}

/// The names that `pattern` stands for. They are leaked, since the table lives as long as the
/// program.
pub fn expand(pattern: &'static str) -> Vec<&'static str> {
    let parts: Vec<_> = pattern.split(['{', '}']).collect();
    let [before, range, after] = parts[..] else {
        return vec![pattern];
    };
    let numbers: Vec<usize> = range
        .split(['.', '/'])
        .filter_map(|number| number.parse().ok())
        .collect();
    let step = numbers.get(2).copied().unwrap_or(1);
    (numbers[0]..=numbers[1])
        .step_by(step)
        .map(|number| &*format!("{before}{number}{after}").leak())
        .collect()
}

impl Section {
    /// The values of `key` in the nearest section that has it.
    pub fn values(&self, key: &str) -> Vec<&'static str> {
        let mut values = self
            .chain()
            .map(|section| section.own(key).collect::<Vec<_>>());
        values.find(|values| !values.is_empty()).unwrap_or_default()
    }

    pub fn value(&self, key: &str) -> Option<&'static str> {
        self.values(key).first().copied()
    }

    /// Each name that has a line, with its value, this section's own first.
    pub fn meanings(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let lines = self.chain().flat_map(|section| &section.lines);
        lines.flat_map(|&(names, meaning)| names.split(' ').map(move |name| (name, meaning)))
    }

    fn own(&self, key: &str) -> impl Iterator<Item = &'static str> {
        self.lines
            .iter()
            .filter(move |line| line.0 == key)
            .map(|line| line.1)
    }

    fn chain(&self) -> impl Iterator<Item = &Section> {
        successors(Some(self), |section| section.like.as_deref())
    }
}
