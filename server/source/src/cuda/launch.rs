//! Which `<<<…>>>` launch a compiled kernel, and with what.

use std::sync::Arc;

use base::{Line, names};

use super::constant::{Evaluator, Expression, size_of_type, template_number};
use super::{Condition, LaunchSite, Outline, macro_value};

/// A file that is compiled, with the project's headers that it includes.
pub struct Unit {
    pub outlines: Vec<Arc<Outline>>,
    /// The compile command's macros. `None` where the command is not known.
    defines: Option<Vec<(String, Expression)>>,
}

/// What all launches of one kernel agree on.
#[derive(Debug, Default, PartialEq)]
pub struct Launches {
    /// Each is an index into the outlines, and a line.
    pub sites: Vec<(usize, Line)>,
    pub block: Option<[u32; 3]>,
    pub shared_bytes: Option<u64>,
}

impl Unit {
    pub fn new(outlines: Vec<Arc<Outline>>, defines: Option<&[(String, String)]>) -> Self {
        let lowered = |(name, body): &(String, String)| (name.clone(), macro_value(body));
        Self {
            outlines,
            defines: defines.map(|all| all.iter().map(lowered).collect()),
        }
    }

    pub fn launches_of(&self, symbol: &str) -> Launches {
        let instance = names::qualified_name(symbol);
        let (name, arguments) = split_instance(&instance);
        let mut sites = Vec::new();
        let mut blocks = Vec::new();
        let mut shared = Vec::new();
        for (index, outline) in self.outlines.iter().enumerate() {
            for site in outline.sites.iter().filter(|site| site.names(name)) {
                let template_arguments = site.bind(&arguments);
                let global = |name: &str| self.definitions_of(name);
                let evaluator = Evaluator {
                    global: &global,
                    template_arguments: &template_arguments,
                };
                if site.may_launch(&arguments, &evaluator) {
                    sites.push((index, site.line));
                    blocks.push(evaluator.dim3(&site.block).and_then(valid_block));
                    shared.push(
                        evaluator
                            .number(&site.shared_bytes)
                            .and_then(|bytes| bytes.try_into().ok()),
                    );
                }
            }
        }
        Launches {
            sites,
            block: agreed(&blocks),
            shared_bytes: agreed(&shared),
        }
    }

    fn definitions_of(&self, name: &str) -> Vec<&Expression> {
        let defined = self
            .defines
            .iter()
            .flatten()
            .rfind(|(own, _)| own == name)
            .map(|(_, value)| value);
        let globals = self
            .outlines
            .iter()
            .flat_map(|outline| &outline.globals)
            .filter(|global| global.name == name);
        let written = globals.filter_map(|global| match global.condition {
            Condition::Always => Some(&global.value),
            Condition::UnlessDefined if self.defines.is_none() => Some(&Expression::Unknown),
            Condition::UnlessDefined => defined.is_none().then_some(&global.value),
        });
        written.chain(defined).collect()
    }
}

impl LaunchSite {
    fn names(&self, qualified: &str) -> bool {
        let scope = qualified.strip_suffix(self.name.trim_start_matches("::"));
        scope.is_some_and(|scope| scope.is_empty() || scope.ends_with("::"))
    }

    /// In `template <int N> void run() { kernel<N><<<1, N>>>(); }` the kernel's instance tells what
    /// `N` was.
    fn bind<'a>(&'a self, arguments: &[&'a str]) -> Vec<(&'a str, &'a str)> {
        let bound = |((_, written), argument): (&'a (String, Expression), &&'a str)| match written {
            Expression::TemplateParameter(name) => Some((name.as_str(), *argument)),
            _ => None,
        };
        self.template_arguments
            .iter()
            .zip(arguments)
            .filter_map(bound)
            .collect()
    }

    /// An argument that cannot be worked out may be any.
    fn may_launch(&self, arguments: &[&str], evaluator: &Evaluator) -> bool {
        self.template_arguments
            .iter()
            .zip(arguments)
            .all(|((text, written), argument)| {
                let numbers = evaluator.number(written).zip(template_number(argument));
                let sizes = size_of_type(text).zip(size_of_type(argument));
                numbers
                    .or(sizes)
                    .is_none_or(|(written, compiled)| written == compiled)
            })
    }
}

/// As its definition names it: `scan` for the symbol of `ns::scan<256>`.
pub fn bare_name(symbol: &str) -> String {
    split_instance(&names::qualified_name(symbol))
        .0
        .rsplit("::")
        .next()
        .unwrap_or_default()
        .into()
}

/// `ns::scan<pair<int, int>, 4>` gives `ns::scan` and two arguments.
fn split_instance(instance: &str) -> (&str, Vec<&str>) {
    let Some((name, list)) = instance.strip_suffix('>').and_then(|it| it.split_once('<')) else {
        return (instance, Vec::new());
    };
    let mut depth = 0;
    let is_separator = |character| {
        depth += i32::from("<([{".contains(character)) - i32::from(">)]}".contains(character));
        character == ',' && depth == 0
    };
    (name, list.split(is_separator).map(str::trim).collect())
}

/// A block that is too large stays, so that the launch can be reported.
fn valid_block(shape: [i64; 3]) -> Option<[u32; 3]> {
    let [x, y, z] = shape.map(|size| u32::try_from(size).ok().filter(|&size| size > 0));
    x?.checked_mul(y?)?.checked_mul(z?)?;
    Some([x?, y?, z?])
}

fn agreed<T: Copy + PartialEq>(values: &[Option<T>]) -> Option<T> {
    values
        .first()
        .copied()
        .flatten()
        .filter(|first| values.iter().all(|other| *other == Some(*first)))
}
