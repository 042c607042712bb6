//! Builds the table from the data files, on first use.

use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::entries::{
    Description, Directive, Form, Instruction, Modifier, Operand, Requirement, SpecialRegister,
};
use super::sections::{self, Section, expand};

pub static TABLE: LazyLock<Table> = LazyLock::new(Table::build);

pub struct Table {
    pub instructions: Vec<Instruction>,
    pub by_opcode: FxHashMap<&'static str, Vec<usize>>,
    pub directives: Vec<Directive>,
    pub registers: Vec<SpecialRegister>,
    pub register_index: FxHashMap<String, usize>,
}

const MANUAL: &str = "https://docs.nvidia.com/cuda/parallel-thread-execution/index.html";

const INSTRUCTIONS: &[&str] = &[
    include_str!("data/arithmetic.txt"),
    include_str!("data/float.txt"),
    include_str!("data/logic.txt"),
    include_str!("data/memory.txt"),
    include_str!("data/copy.txt"),
    include_str!("data/fabric.txt"),
    include_str!("data/control.txt"),
    include_str!("data/synchronization.txt"),
    include_str!("data/matrix.txt"),
    include_str!("data/tcgen05.txt"),
    include_str!("data/texture.txt"),
    include_str!("data/video.txt"),
];

/// What `shared.txt` defines.
struct Shared {
    /// Of operands and modifiers.
    meanings: FxHashMap<&'static str, &'static str>,
    groups: FxHashMap<&'static str, Vec<(&'static str, &'static str)>>,
}

impl Table {
    fn build() -> Self {
        let shared = Shared::read();
        let instructions: Vec<_> = sections::parse(INSTRUCTIONS)
            .iter()
            .map(|it| shared.instruction(it))
            .collect();
        let mut by_opcode: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (index, entry) in instructions.iter().enumerate() {
            by_opcode
                .entry(entry.name.split('.').next().unwrap_or_default())
                .or_default()
                .push(index);
        }
        let directives = sections::parse(&[include_str!("data/directives.txt")])
            .iter()
            .map(|section| Directive {
                name: section.name,
                description: description(section),
            })
            .collect();
        let mut table = Self {
            instructions,
            by_opcode,
            directives,
            registers: Vec::new(),
            register_index: FxHashMap::default(),
        };
        for section in sections::parse(&[include_str!("data/registers.txt")]) {
            for name in expand(section.name) {
                table.add_register(name, &section);
            }
        }
        table
    }

    fn add_register(&mut self, name: &'static str, section: &Section) {
        let type_name = section
            .value("type")
            .expect("a special register has a type");
        let mut add = |name: &'static str, type_name| {
            self.register_index
                .insert(name.to_owned(), self.registers.len());
            self.registers.push(SpecialRegister {
                name,
                type_name,
                description: description(section),
            });
        };
        add(name, type_name);
        let Some(element) = type_name.strip_prefix(".v4 ") else {
            return;
        };
        for component in ["x", "y", "z"] {
            add(format!("{name}.{component}").leak(), element);
        }
        // Valid, but not worth offering: the unused fourth component and the colour spellings.
        for (component, same_as) in [("r", ".x"), ("g", ".y"), ("b", ".z"), ("w", ""), ("a", "")] {
            let index = self.register_index[&format!("{name}{same_as}")];
            self.register_index
                .insert(format!("{name}.{component}"), index);
        }
    }
}

impl Shared {
    fn read() -> Self {
        let sections = sections::parse(&[include_str!("data/shared.txt")]);
        Self {
            meanings: sections
                .iter()
                .flat_map(|section| section.meanings())
                .collect(),
            groups: sections
                .iter()
                .map(|section| (section.name, section.meanings().collect()))
                .collect(),
        }
    }

    fn instruction(&self, section: &Section) -> Instruction {
        let mut forms: Vec<_> = section
            .values("form")
            .into_iter()
            .map(|form| self.form(form, section))
            .collect();
        if forms.is_empty() {
            forms.push(Form {
                operands: Vec::new(),
            });
        }
        Instruction {
            name: section.name,
            description: description(section),
            forms,
            modifiers: self.modifiers(section),
            only_with: section.others.clone(),
        }
    }

    fn form(&self, form: &'static str, section: &Section) -> Form {
        let operand = |word: &'static str| {
            let name = word.trim_end_matches('?');
            let own = section.meanings().find(|(key, _)| *key == name);
            let meaning = own.map_or_else(|| self.meaning(name), |(_, meaning)| meaning);
            Operand {
                name: name.replace(',', ", "),
                meaning,
                optional: name != word,
            }
        };
        Form {
            operands: form.split(' ').map(operand).collect(),
        }
    }

    fn modifiers(&self, section: &Section) -> Vec<Modifier> {
        let mut meanings: Vec<_> = section
            .meanings()
            .filter(|(name, _)| name.starts_with('.'))
            .collect();
        for word in section
            .values("takes")
            .into_iter()
            .flat_map(str::split_whitespace)
        {
            match self.groups.get(word) {
                Some(group) => meanings.extend(group),
                None => meanings.push((word, self.meaning(word))),
            }
        }
        let mut seen = FxHashSet::default();
        let mut modifiers = Vec::new();
        for (names, meaning) in meanings {
            for name in expand(names) {
                if seen.insert(name) {
                    modifiers.push(Modifier { name, meaning });
                }
            }
        }
        modifiers
    }

    fn meaning(&self, name: &str) -> &'static str {
        self.meanings
            .get(name)
            .unwrap_or_else(|| panic!("the instruction table does not define {name}"))
    }
}

fn description(section: &Section) -> Description {
    let needs = section
        .value("needs")
        .and_then(|needs| needs.split_once(' '));
    Description {
        summary: section.value("does").expect("an entry has a summary"),
        requires: needs.map(|(version, target)| Requirement { version, target }),
        example: Some(section.values("example").join("\n")).filter(|example| !example.is_empty()),
        url: section
            .value("link")
            .map(|anchor| format!("{MANUAL}#{anchor}")),
    }
}
