//! Turns a function's double literals and functions into those for floats.

use tree_sitter::Node;

use super::expression::is_field;
use super::file::{Edit, Function, Obstacle, has_word};
use crate::tree::parts;

/// Each has a twin whose name ends in `f`.
const FUNCTIONS: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh cospi \
    erf erfc exp exp10 exp2 expm1 fabs floor fma fmax fmin fmod hypot log log10 log1p log2 \
    nearbyint normcdf pow rcbrt rint round rsqrt sin sinh sinpi sqrt tan tanh trunc";
const CONSTANTS: &str = "M_E M_LN10 M_LN2 M_LOG10E M_LOG2E M_PI M_PI_2 M_PI_4 M_1_PI M_2_PI \
    M_2_SQRTPI M_SQRT1_2 M_SQRT2";

impl Function<'_> {
    pub fn use_floats(&self) -> Result<Vec<Edit>, Obstacle> {
        let file = self.file;
        let names = |word| self.nodes().any(|it| file.text(it) == word);
        if names("double") {
            return Err(Obstacle::DeclaresDoubles);
        }
        if names("__host__") {
            return Err(Obstacle::AlsoOnHost);
        }
        if self
            .template_parameters()
            .iter()
            .any(|it| it.kind().contains("type_parameter"))
        {
            return Err(Obstacle::TemplateArgument);
        }
        let constants = self.double_constants();
        let mut edits = Vec::new();
        for node in self.nodes() {
            let text = file.text(node);
            let is_name = node.kind() == "identifier";
            let is_function = is_name && is_field(node, "function") && has_word(FUNCTIONS, text);
            if is_function || is_double_literal(node, text) {
                edits.push(Edit::insert(node.end_byte(), "f"));
            } else if is_name && (has_word(CONSTANTS, text) || constants.contains(&text)) {
                edits.push(Edit::replace(node, format!("float({text})")));
            }
        }
        let is_cast = |edit: &Edit| {
            let before = file.text[..edit.range.start].trim_end();
            !edit.range.is_empty() && (before.ends_with("float(") || before.ends_with("(float)"))
        };
        edits.retain(|edit| !is_cast(edit));
        Ok(edits)
    }

    /// The file's macros and constants that are one such literal. The host may need them as they
    /// are, so each use is cast.
    fn double_constants(&self) -> Vec<&str> {
        let file = self.file;
        let mut names = Vec::new();
        for node in file.nodes() {
            let (name, value) = match (node.kind(), &parts(node)[..]) {
                ("preproc_def", &[name, value]) => (name, value),
                ("init_declarator", &[name, value])
                    if node.parent().is_some_and(|it| {
                        it.parent() == Some(file.root()) && has_word(file.text(it), "double")
                    }) =>
                {
                    (name, value)
                }
                _ => continue,
            };
            let literal = file.text(value).split("//").next().unwrap_or_default();
            if name.kind() == "identifier" && is_double(literal.trim_matches([' ', '\r', '(', ')']))
            {
                names.push(file.text(name));
            }
        }
        names
    }
}

fn is_double_literal(node: Node, text: &str) -> bool {
    node.kind() == "number_literal" && is_double(text)
}

fn is_double(literal: &str) -> bool {
    literal.contains(['.', 'e', 'E']) && literal.parse::<f64>().is_ok()
}
