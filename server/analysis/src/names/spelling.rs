//! A C++ name in a form on which the demanglers of c++filt, cu++filt, nvprof and this program
//! agree.

use std::sync::LazyLock;

use regex::Regex;

/// Anonymous namespaces, and ABI tags as Numba writes them.
static UNSTABLE: LazyLock<Regex> = LazyLock::new(|| {
    let namespace = r"(?:\(anonymous namespace\)|<?unnamed>|_GLOBAL__N_[0-9A-Za-z_]*|_INTERNAL_[0-9A-Za-z_]*)::";
    Regex::new(&format!(r"{namespace}|\[abi:[^\]]*\]|\[v[0-9]+,[^\]]*\]")).unwrap()
});
/// A qualified name, a number or a sign. Braces, brackets and `#` are left out: they only spell
/// lambdas.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\(instance [0-9]+\)|[0-9A-Za-z_$:.]+|[<>(),*&=-]").unwrap());

#[derive(PartialEq)]
pub struct Spelling {
    /// The qualified name and its template arguments, as tokens with a space after each.
    name: String,
    parameters: Option<String>,
    /// The text was cut short, in the parameters if there are any.
    cut: bool,
}

pub fn before_ellipsis(text: &str) -> Option<&str> {
    text.strip_suffix('…').or_else(|| text.strip_suffix("..."))
}

impl Spelling {
    pub fn new(printed: &str) -> Self {
        let start = before_ellipsis(printed);
        let text = UNSTABLE.replace_all(start.unwrap_or(printed), "");
        let mut tokens: Vec<_> = TOKEN.find_iter(&text).map(|token| token.as_str()).collect();
        let mut depth = 0usize;
        let name_length = tokens.iter().position(|&token| {
            depth = (depth + usize::from(token == "<")).saturating_sub(usize::from(token == ">"));
            token == "(" && depth == 0
        });
        let cut = start.is_some() || depth > 0;
        // The last token may be half of one that another tool spells differently.
        if cut && (depth > 0 || name_length.is_some_and(|length| length + 1 < tokens.len())) {
            tokens.pop();
        }
        let (name, parameters) = tokens.split_at(name_length.unwrap_or(tokens.len()));
        let parameters = parameters
            .split_first()
            .map(|(_, list)| normalise(list, cut));
        let parameters = parameters.map(|list| if list == "void " { String::new() } else { list });
        Self {
            name: normalise(name, cut && parameters.is_none()),
            parameters,
            cut,
        }
    }

    /// Without namespaces and template arguments.
    pub fn bare_name(&self) -> &str {
        let path = self.name.split(' ').next().unwrap_or("");
        path.rsplit(':').next().unwrap_or(path)
    }

    /// Whether the text ends before the name does.
    pub fn is_cut(&self) -> bool {
        self.cut && self.parameters.is_none()
    }

    pub fn is_start_of(&self, entry: &Self) -> bool {
        let start = if self.name.contains('<') {
            &self.name
        } else {
            self.name.trim_end()
        };
        !start.is_empty() && entry.name.starts_with(start)
    }

    pub fn has_name_of(&self, entry: &Self) -> bool {
        self.name == entry.name
    }

    /// ncu leaves out outer namespaces, and both it and nsys can print the function's name alone.
    pub fn is_short_for(&self, entry: &Self) -> bool {
        if self.parameters.is_none() && !self.name.contains('<') {
            return entry
                .name
                .split(' ')
                .next()
                .is_some_and(|path| ends_path(self.name.trim_end(), path));
        }
        same_types(&self.name, &entry.name)
            && (self.name.contains('<') || self.has_parameters_of(entry))
    }

    pub fn has_parameters_of(&self, entry: &Self) -> bool {
        let (Some(printed), Some(declared)) = (&self.parameters, &entry.parameters) else {
            return false;
        };
        if self.cut {
            return declared.starts_with(printed);
        }
        // cu++filt writes `T1` for the first template argument.
        let is_placeholder = |token: &str| {
            token
                .strip_prefix('T')
                .is_some_and(|n| n.starts_with(char::is_numeric))
        };
        let agree = |(printed, declared): (&str, &str)| {
            printed.split(' ').any(is_placeholder) || same_types(printed, declared)
        };
        let printed = split_list(printed);
        let declared = split_list(declared);
        printed.len() == declared.len() && printed.into_iter().zip(declared).all(agree)
    }
}

/// Leaves out what stands in parentheses (casts, and the parameters of enclosing functions) and
/// result types, writes constants as plain numbers, and moves `const` to the end of its argument.
fn normalise(tokens: &[&str], cut: bool) -> String {
    let mut text = String::new();
    // For each open argument: where it starts in `text`, and how often it has `const`.
    let mut arguments = vec![(0, 0)];
    let mut hidden = 0usize;
    for (at, &token) in tokens.iter().enumerate() {
        let next = tokens.get(at + 1).copied().unwrap_or("");
        let innermost = arguments.len() - 1;
        let mut token = match token {
            // `&(f(int))` is the address of `f`.
            "(" if hidden == 0
                && text.ends_with("& ")
                && arguments[innermost].0 + 2 == text.len() =>
            {
                continue;
            }
            "(" | ")" => {
                hidden = if token == "(" {
                    hidden + 1
                } else {
                    hidden.saturating_sub(1)
                };
                continue;
            }
            _ if hidden > 0 => continue,
            "void"
                if next.starts_with(|c: char| c.is_alphabetic() || c == '_') && next != "const" =>
            {
                continue;
            }
            "const" => {
                arguments[innermost].1 += 1;
                continue;
            }
            "=" => {
                text.truncate(arguments[innermost].0);
                continue;
            }
            "true" => "1",
            "false" => "0",
            "__int64" => "long long",
            _ => token
                .strip_prefix("const::")
                .map_or(token, |_| &token["const".len()..]),
        };
        token = token
            .strip_prefix("(instance ")
            .map_or(token, |number| number.trim_end_matches(')'));
        if token.starts_with(|c: char| c.is_ascii_digit()) {
            token = token.trim_end_matches(['u', 'l', 'U', 'L']);
        }
        if matches!(token, "," | ">") {
            text.push_str(&"const ".repeat(std::mem::take(&mut arguments[innermost].1)));
        }
        // An empty parameter pack leaves a comma behind.
        if token == "," && next == ">" {
            continue;
        }
        text.push_str(token);
        text.push(' ');
        match token {
            "<" => arguments.push((text.len(), 0)),
            ">" if innermost > 0 => arguments.truncate(innermost),
            "," => arguments[innermost].0 = text.len(),
            _ => {}
        }
    }
    if !cut {
        text.push_str(&"const ".repeat(arguments[0].1));
    }
    text
}

fn same_types(printed: &str, declared: &str) -> bool {
    let printed = printed.split_whitespace();
    let declared = declared.split_whitespace();
    printed.clone().count() == declared.clone().count()
        && printed
            .zip(declared)
            .all(|(end, path)| ends_path(end, path))
}

fn ends_path(end: &str, path: &str) -> bool {
    path.strip_suffix(end)
        .is_some_and(|outer| outer.is_empty() || outer.ends_with("::"))
}

fn split_list(list: &str) -> Vec<&str> {
    let mut depth = 0usize;
    let is_separator = |c| {
        depth = (depth + usize::from(c == '<')).saturating_sub(usize::from(c == '>'));
        c == ',' && depth == 0
    };
    list.split(is_separator).collect()
}
