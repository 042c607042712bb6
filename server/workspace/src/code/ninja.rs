//! The commands that compile sources in a `build.ninja`, which is all that PyTorch's extensions
//! leave. Ninja itself is not run, and what it would refuse is passed over.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::files;

const MAX_FILES: usize = 1000;
/// Of variables that name variables, and of files that include files.
const MAX_DEPTH: usize = 32;
/// Over all values. A few lines can double a value without end.
const MAX_EXPANDED_BYTES: usize = 256 << 20;

#[derive(Debug, PartialEq)]
pub struct Step {
    /// Relative to the build's folder, as the command's paths are.
    pub source: String,
    pub command: String,
}

type Variables = FxHashMap<String, String>;

struct Reader<'a> {
    read: &'a dyn Fn(&str) -> Option<String>,
    included: FxHashSet<String>,
    variables: Variables,
    /// Their values are expanded only where a step uses them.
    rules: FxHashMap<String, Variables>,
    steps: Vec<Step>,
}

/// Writes out values, within one limit for all.
struct Expander {
    bytes_left: std::cell::Cell<usize>,
}

/// `read` gives the text of a file that it includes.
pub fn steps(text: &str, read: &dyn Fn(&str) -> Option<String>) -> Vec<Step> {
    let mut reader = Reader {
        read,
        included: FxHashSet::default(),
        variables: Variables::default(),
        rules: FxHashMap::default(),
        steps: Vec::new(),
    };
    let expander = Expander {
        bytes_left: MAX_EXPANDED_BYTES.into(),
    };
    reader.read_file(text, &expander, 0);
    reader.steps
}

impl Reader<'_> {
    fn read_file(&mut self, text: &str, expander: &Expander, depth: usize) {
        let mut lines = joined_lines(text).peekable();
        while let Some(line) = lines.next() {
            let mut bindings = Vec::new();
            while let Some(indented) = lines.next_if(|next| next.starts_with(' ')) {
                bindings.extend(binding(&indented));
            }
            match line.split_once(' ') {
                Some(("rule", name)) => {
                    self.rules
                        .insert(name.trim().into(), bindings.into_iter().collect());
                }
                Some(("build", step)) => {
                    let step = self.step(step, bindings, expander);
                    self.steps.extend(step);
                }
                Some((keyword @ ("include" | "subninja"), name)) if depth < MAX_DEPTH => {
                    let name = expander.with(name.trim(), &self.variables);
                    let outer = (keyword == "subninja").then(|| self.variables.clone());
                    if self.included.len() < MAX_FILES && self.included.insert(name.clone()) {
                        let text = (self.read)(&name).unwrap_or_default();
                        self.read_file(&text, expander, depth + 1);
                    }
                    if let Some(outer) = outer {
                        self.variables = outer;
                    }
                }
                _ => {
                    if let Some((name, value)) = binding(&line) {
                        let value = expander.with(&value, &self.variables);
                        self.variables.insert(name, value);
                    }
                }
            }
        }
    }

    /// From `OUTPUTS: RULE INPUTS | OTHER INPUTS`, if its one input is a source.
    fn step(
        &self,
        line: &str,
        bindings: Vec<(String, String)>,
        expander: &Expander,
    ) -> Option<Step> {
        let [outputs, rest] = split_unescaped(line, ':')[..] else {
            return None;
        };
        let words = |list| {
            let words = split_unescaped(list, ' ')
                .into_iter()
                .filter(|it| !it.is_empty());
            words
                .take_while(|word| !word.starts_with('|'))
                .collect::<Vec<_>>()
        };
        let [rule, source] = words(rest)[..] else {
            return None;
        };
        let rule = self.rules.get(rule)?;
        let source = expander.with(source, &self.variables);
        if !files::has_source_name(Path::new(&source)) {
            return None;
        }
        let output = expander.with(words(outputs).first()?, &self.variables);
        let mut own = Variables::default();
        for (name, value) in bindings {
            own.insert(name, expander.with(&value, &self.variables));
        }
        own.insert("in".into(), quoted(&source));
        own.insert("out".into(), quoted(&output));
        let value = |name| self.value_in(name, &own, rule, expander, 0);
        let mut command = value("command");
        // Ninja writes this file for the command, and removes it again.
        let options_file = value("rspfile");
        if !options_file.is_empty() {
            let options = value("rspfile_content");
            for mention in ["@", "--options-file ", "-optf "] {
                command = command.replacen(&format!("{mention}{options_file}"), &options, 1);
            }
        }
        Some(Step { source, command })
    }

    /// The step's own, else the rule's, else the file's.
    fn value_in(
        &self,
        name: &str,
        own: &Variables,
        rule: &Variables,
        expander: &Expander,
        depth: usize,
    ) -> String {
        match (own.get(name), rule.get(name)) {
            (Some(value), _) => value.clone(),
            (None, Some(value)) if depth < MAX_DEPTH => expander.expand(value, |name| {
                self.value_in(name, own, rule, expander, depth + 1)
            }),
            _ => self.variables.get(name).cloned().unwrap_or_default(),
        }
    }
}

impl Expander {
    fn with(&self, text: &str, variables: &Variables) -> String {
        self.expand(text, |name| {
            variables.get(name).cloned().unwrap_or_default()
        })
    }

    /// Empty once the limit is reached.
    fn expand(&self, mut text: &str, value_of: impl Fn(&str) -> String) -> String {
        /// What a name counts for even if its value is empty.
        const NAME_BYTES: usize = 16;
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once('$') {
            if self.bytes_left.get() == 0 {
                return String::new();
            }
            expanded += before;
            let is_in_name = |it: char| it.is_ascii_alphanumeric() || matches!(it, '_' | '-');
            let (name, rest) = match after.strip_prefix('{') {
                Some(braced) => braced.split_once('}').unwrap_or((braced, "")),
                None => after.split_at(after.find(|it| !is_in_name(it)).unwrap_or(after.len())),
            };
            if name.is_empty() {
                let mut escaped = rest.chars();
                expanded.extend(escaped.next());
                text = escaped.as_str();
            } else {
                let value = value_of(name);
                let left = self.bytes_left.get();
                self.bytes_left
                    .set(left.saturating_sub(value.len() + NAME_BYTES));
                expanded += &value;
                text = rest;
            }
        }
        expanded + text
    }
}

/// Without comments. A `$` at the end of a line continues it.
fn joined_lines(text: &str) -> impl Iterator<Item = String> {
    let is_continued = |line: &str| (line.len() - line.trim_end_matches('$').len()) % 2 == 1;
    let mut lines = text.lines();
    std::iter::from_fn(move || {
        let mut line = lines
            .find(|it| !it.trim_start().starts_with('#'))?
            .to_string();
        while is_continued(&line) {
            line.pop();
            line += lines.next().unwrap_or_default().trim_start();
        }
        Some(line)
    })
}

fn binding(line: &str) -> Option<(String, String)> {
    let (name, value) = line.split_once('=')?;
    Some((name.trim().into(), value.trim_start().into()))
}

fn split_unescaped(text: &str, separator: char) -> Vec<&str> {
    let mut is_escaped = false;
    let separates = |character| {
        let separates = character == separator && !is_escaped;
        is_escaped = character == '$' && !is_escaped;
        separates
    };
    text.split(separates).collect()
}

fn quoted(path: &str) -> String {
    if cfg!(windows) {
        return format!("\"{path}\"");
    }
    shlex::try_quote(path).unwrap_or_default().into()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn commands(text: &str) -> Vec<String> {
        let read = |name: &str| match name {
            "rules.ninja" => Some("rule cu\n  command = $nvcc $flags -c $in -o $out\n".into()),
            "sub.ninja" => Some("flags = -DSUB\nbuild s.o: cu s.cu\nsubninja sub.ninja\n".into()),
            _ => None,
        };
        steps(text, &read)
            .into_iter()
            .map(|step| step.command)
            .collect()
    }

    #[test]
    fn a_step_has_its_own_variables_then_its_rules_then_the_files() {
        let text = "# A comment $\nroot = /cuda\nnvcc = ${root}/nvcc\nflags = -DA=$$x $\n    -O3\n\
            include rules.ninja\nsubninja sub.ninja\ninclude missing.ninja\n\
            build a.o | a.d: cu C$:/my$ files/a.cu | a.h || first\n\
            build b.o: cu b.cu\n  flags = $flags -DB\n\
            rule long\n  rspfile = $out.rsp\n  rspfile_content = $flags\n  \
            command = nvcc @$rspfile $in\n\
            build c.o: long c.cu\nbuild all.so: cu a.o\nbuild all: phony a.cu\ndefault all\n";
        let expected = [
            "/cuda/nvcc -DSUB -c s.cu -o s.o",
            "/cuda/nvcc -DA=$x -O3 -c 'C:/my files/a.cu' -o a.o",
            "/cuda/nvcc -DA=$x -O3 -DB -c b.cu -o b.o",
            "nvcc -DA=$x -O3 c.cu",
        ];
        assert_eq!(commands(text), expected);
    }

    #[test]
    fn values_that_grow_without_end_give_no_command() {
        let doubling = format!("a = xxxxxxxx\n{}", "a = $a$a\n".repeat(60));
        let text = format!("{doubling}rule cu\n  command = $a $command\nbuild k.o: cu k.cu\n");
        assert_eq!(commands(&text), [""]);
    }
}
