//! The text that ptxas gets: a module, or one function with all that it needs.
//!
//! Each statement starts a line, so that a line in ptxas's output names one statement. Line tables
//! and debug data are left out.

use std::ops::Range;

use ptx::{Document, Function, ModuleHeader, Statement, StatementKind};
use rustc_hash::FxHashMap;

#[derive(Hash)]
pub struct Input {
    pub text: String,
    /// The document has preprocessor lines, which `text` lacks.
    pub uses_macros: bool,
    /// The statement on each line of `text`.
    pub statements: Vec<usize>,
}

impl Input {
    pub fn of_module(document: &Document, module: &ModuleHeader) -> Self {
        Self::new(document, [module.statements.clone()])
    }

    pub fn of_function(document: &Document, function: &Function) -> Self {
        let module = document.module_of(function.statements.start);
        let items = items(document, module);
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        for (index, item) in items.iter().enumerate() {
            for name in &item.names {
                by_name.entry(name.as_str()).or_default().push(index);
            }
        }
        let mut needed: Vec<_> = items.iter().map(|item| item.names.is_empty()).collect();
        let mut unread = by_name.remove(&*function.name).unwrap_or_default();
        while let Some(index) = unread.pop() {
            needed[index] = true;
            for statement in document.statements(items[index].statements.clone()) {
                unread.extend(
                    names(&whole_text(document, &statement))
                        .filter_map(|name| by_name.remove(name))
                        .flatten(),
                );
            }
        }
        let input = Self::new(
            document,
            items
                .iter()
                .zip(needed)
                .filter(|item| item.1)
                .map(|item| item.0.statements.clone()),
        );
        // A call through a pointer needs registers for any function whose address the module takes.
        if input.text.contains(".callprototype") {
            Self::of_module(document, module)
        } else {
            input
        }
    }

    /// `line` counts from 1, as the tools do.
    pub fn statement_on(&self, line: usize) -> Option<usize> {
        self.statements.get(line.checked_sub(1)?).copied()
    }

    pub fn has(&self, statement: usize) -> bool {
        self.statements.binary_search(&statement).is_ok()
    }

    fn new(document: &Document, parts: impl IntoIterator<Item = Range<usize>>) -> Self {
        let mut text = String::new();
        let mut statements = Vec::new();
        for statement in parts.into_iter().flat_map(|part| document.statements(part)) {
            let mut own = whole_text(document, &statement);
            // ptxas would ask for the debug data.
            if own.starts_with(".target") {
                own = own
                    .split(',')
                    .filter(|option| option.trim() != "debug")
                    .collect::<Vec<_>>()
                    .join(",")
                    .into();
            }
            for line in own.split(['\n', '\r']).filter(|line| !line.is_empty()) {
                // ptxas stops at other characters, even in a comment.
                text.extend(
                    line.chars()
                        .map(|c| if c.is_ascii() && c != '\0' { c } else { ' ' }),
                );
                text.push('\n');
                statements.push(statement.index);
            }
        }
        let is_macro = |line: ropey::RopeSlice| {
            let mut start = line.bytes().skip_while(u8::is_ascii_whitespace);
            start.next() == Some(b'#') && start.next() != Some(b'l')
        };
        let has_hash = document.rope().chunks().any(|chunk| chunk.contains('#'));
        Self {
            text,
            uses_macros: has_hash && document.rope().lines().any(is_macro),
            statements,
        }
    }
}

/// A function, a prototype or another statement at the top of a module.
struct Item {
    statements: Range<usize>,
    /// What it declares. An item that declares nothing is always needed.
    names: Vec<String>,
}

fn items(document: &Document, module: &ModuleHeader) -> Vec<Item> {
    let functions = document
        .functions_in(module.statements.clone())
        .chain(document.prototypes(module.statements.clone()));
    let mut functions: FxHashMap<_, _> = functions
        .map(|function| (function.statements.start, function))
        .collect();
    let mut items = Vec::new();
    let mut at = module.statements.start;
    while at < module.statements.end {
        let item = match functions.remove(&at) {
            Some(function) => Item {
                names: vec![function.name.to_string()],
                statements: function.statements,
            },
            None => Item {
                names: declared(&document.statement(at)),
                statements: at..at + 1,
            },
        };
        at = item.statements.end;
        items.push(item);
    }
    items
}

fn declared(statement: &Statement) -> Vec<String> {
    let text = statement.text();
    let is_variable = matches!(
        statement.kind(),
        StatementKind::Declaration | StatementKind::DeclarationHead
    );
    // `%r<9>` declares names that are not written out.
    if !is_variable || text.starts_with(".pragma") || text.contains('<') {
        return Vec::new();
    }
    names(text.split('=').next().unwrap_or(""))
        .map(String::from)
        .collect()
}

/// The words that could be names.
fn names(text: &str) -> impl Iterator<Item = &str> {
    let words =
        text.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '$' | '%' | '.'));
    words.filter(|word| word.starts_with(|c: char| c != '.' && !c.is_ascii_digit()))
}

/// With a long initialiser, which is no part of its statement.
fn whole_text<'a>(document: &'a Document, statement: &Statement) -> std::borrow::Cow<'a, str> {
    let Range { start, mut end } = statement.range();
    if statement.kind() == StatementKind::DeclarationHead {
        end += document
            .rope()
            .bytes_at(end)
            .position(|byte| byte == b';')
            .map_or(0, |at| at + 1);
    }
    document.text(start..end)
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;

    #[test]
    fn a_function_comes_with_what_it_needs() {
        let document = Document::new(
            ".version 8.0\n.target sm_80, debug\n.file 1 \"a.cu\"\n\
             .func callee();\n.func unused() { ret; }\n.global .u32 other;\n\
             .global .u64 table[1] = {callee};\n.shared .b8 tile[8];\n\
             .entry wanted() {\n.loc 1 2 3\nld.global.u64 %rd1, // é\r\n[table]; ret; }\n\
             .entry next() { call unused; }\n.func callee() { st.shared.b8 [tile], 0; }\n\
             .section .debug_info { .b64 next }",
        );
        let input = Input::of_function(&document, &document.functions()[1]);
        let lines = input.text.lines().zip(1..).map(|(text, line)| {
            format!(
                "{:>2} {}\n",
                document.statement(input.statement_on(line).unwrap()).line(),
                text.trim_end()
            )
        });
        expect![[r#"
             1 .version 8.0
             2 .target sm_80
             4 .func callee();
             7 .global .u64 table[1] = {callee};
             8 .shared .b8 tile[8];
             9 .entry wanted()
             9 {
            11 ld.global.u64 %rd1, //
            11 [table];
            12 ret;
            12 }
            14 .func callee()
            14 {
            14 st.shared.b8 [tile], 0;
            14 }
        "#]]
        .assert_eq(&lines.collect::<String>());
    }
}
