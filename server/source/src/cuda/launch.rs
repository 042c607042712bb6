//! Which places in host code launch a compiled kernel, and with what.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use base::{Line, names};

use super::constant::{
    Evaluator, Expression, Globals, Value, Variable, size_of_type, template_number,
};
use super::host::{HostFunction, LaunchSite, MAX_CALLS};
use super::outline::{Condition, Outline, macro_value};

/// How many host functions a constant is followed through, and on how many ways.
const MAX_WRAPPERS: usize = 4;
const MAX_WAYS: usize = 16;
/// What is tried for the sizes that only the run decides.
const ASSUMED_SIZES: [i64; 6] = [16, 64, 256, 1 << 12, 1 << 15, 1 << 24];
/// For a block of one such variable, of two and of three.
const ASSUMED_BLOCK_SIDES: [i64; 3] = [256, 16, 8];

/// A file that is compiled, with the project's headers that it includes.
pub struct Unit {
    pub outlines: Vec<Arc<Outline>>,
    /// The compile command's macros. `None` where the command is not known.
    defines: Option<Vec<(String, Expression)>>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Launches {
    /// Each is an index into the outlines, and a line.
    pub sites: Vec<(usize, Line)>,
    /// What all launches of the kernel agree on.
    pub known: Launch,
    /// Where that is not all: the largest launch with each of some sizes in place of what only the
    /// run decides, the smallest size first. So its grid and its arguments fit each other.
    pub by_size: Vec<(i64, Launch)>,
    /// One of them has no block or no thread, and nothing guards it.
    pub has_empty: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Launch {
    pub grid: Option<[u32; 3]>,
    pub block: Option<[u32; 3]>,
    pub shared_bytes: Option<u64>,
    /// By their indexes.
    pub arguments: BTreeMap<usize, Argument>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Argument {
    Integer(i64),
    Float(f64),
    /// The same variable as the earlier argument with this index.
    SameAs(usize),
}

#[derive(Default)]
struct Evaluated {
    /// Those that may launch the instance.
    sites: Vec<(usize, Line)>,
    /// One for each way to each site.
    launches: Vec<Launch>,
    /// The arguments that are variables of unknown value, by their indexes.
    open: Vec<(usize, Variable)>,
    has_empty: bool,
}

/// What a host function is called with, on one way to it.
type Passed = Vec<Option<Value>>;
type Assumed<'a> = &'a dyn Fn(&Variable) -> Option<i64>;

impl Unit {
    pub fn new(outlines: Vec<Arc<Outline>>, defines: Option<&[(String, String)]>) -> Self {
        let lowered = |(name, body): &(String, String)| (name.clone(), macro_value(body));
        Self {
            outlines,
            defines: defines.map(|all| all.iter().map(lowered).collect()),
        }
    }

    pub fn launches_of(&self, symbol: &str) -> Launches {
        self.launches_given(symbol, &BTreeMap::new())
    }

    /// With the values of some arguments, by their indexes. The variables that are passed as those
    /// have these values in the grid too.
    pub fn launches_given(&self, symbol: &str, arguments: &BTreeMap<usize, i64>) -> Launches {
        let instance = names::qualified_name(symbol);
        let mut given = Vec::new();
        if !arguments.is_empty() {
            for (index, variable) in self.evaluate(&instance, &|_| None, &|_| None).open {
                given.extend(arguments.get(&index).map(|&value| (variable, value)));
            }
        }
        let given = |variable: &Variable| Some(given.iter().find(|it| it.0 == *variable)?.1);
        let Evaluated {
            sites,
            launches,
            has_empty,
            ..
        } = self.evaluate(&instance, &given, &given);
        let known = Launch {
            grid: agreed(&launches, |it| it.grid),
            block: agreed(&launches, |it| it.block),
            shared_bytes: agreed(&launches, |it| it.shared_bytes),
            arguments: launches
                .iter()
                .take(1)
                .flat_map(|first| first.arguments.keys())
                .filter_map(|index| {
                    Some((
                        *index,
                        agreed(&launches, |it| it.arguments.get(index).copied())?,
                    ))
                })
                .collect(),
        };
        let mut by_size = Vec::new();
        if !sites.is_empty() {
            by_size = self.launches_by_size(&instance, &given);
        }
        Launches {
            sites,
            known,
            by_size,
            has_empty,
        }
    }

    /// One for each way to each launch. The variables that only the run decides take the sizes in
    /// turn, but not those in the block, or those that are passed as an argument that is no size.
    pub fn each_launch(
        &self,
        symbol: &str,
        sizes: &[i64],
        is_size: impl Fn(usize) -> bool,
    ) -> Vec<Launch> {
        let instance = names::qualified_name(symbol);
        let open = self.evaluate(&instance, &|_| None, &|_| None).open;
        let met = RefCell::new(Vec::new());
        let assumed = |variable: &Variable| {
            let mut passed = open.iter().filter(|(_, own)| own == variable);
            if counts_blocks(variable) || passed.any(|(index, _)| !is_size(*index)) {
                return None;
            }
            let mut met = met.borrow_mut();
            if !met.contains(variable) {
                met.push(variable.clone());
            }
            let turn = met.iter().position(|own| own == variable)?;
            sizes.iter().cycle().nth(turn).copied()
        };
        self.evaluate(&instance, &assumed, &|_| None).launches
    }

    /// For a kernel that no launch names and no comment describes: the block of the launches
    /// through pointers to functions, if they agree. It is likely, and not certain.
    pub fn likely_block(&self, symbol: &str) -> Option<[u32; 3]> {
        let kernels = || self.outlines.iter().flat_map(|outline| &outline.kernels);
        let name = bare_name(symbol);
        let has_comment = kernels().any(|it| it.name == name && it.comment.is_some());
        if has_comment || !self.launches_of(symbol).sites.is_empty() {
            return None;
        }
        let mut launches = Vec::new();
        for site in self.outlines.iter().flat_map(|outline| &outline.sites) {
            if kernels().all(|kernel| !names(&kernel.name, &site.name)) {
                launches.extend(self.evaluate(&site.name, &|_| None, &|_| None).launches);
            }
        }
        agreed(&launches, |it| it.block)
    }

    fn launches_by_size(&self, instance: &str, given: Assumed) -> Vec<(i64, Launch)> {
        let in_block = RefCell::new(Vec::new());
        let note = |variable: &Variable| {
            let mut in_block = in_block.borrow_mut();
            if !in_block.contains(variable) {
                in_block.push(variable.clone());
            }
            Some(1)
        };
        self.evaluate(instance, &|_| None, &note);
        let in_block = in_block.into_inner();
        let with_size = |size: i64| {
            let assumed = |variable: &Variable| {
                if given(variable).is_some() {
                    given(variable)
                } else if in_block.contains(variable) {
                    ASSUMED_BLOCK_SIDES.get(in_block.len() - 1).copied()
                } else if counts_blocks(variable) {
                    None
                } else {
                    Some(size)
                }
            };
            let launches = self.evaluate(instance, &assumed, &assumed).launches;
            let blocks = |it: &Launch| {
                it.grid
                    .map(|grid| grid.map(u128::from).iter().product::<u128>())
            };
            Some((size, launches.into_iter().max_by_key(blocks)?))
        };
        ASSUMED_SIZES.into_iter().filter_map(with_size).collect()
    }

    fn evaluate(&self, instance: &str, assumed: Assumed, assumed_in_block: Assumed) -> Evaluated {
        let (name, instance_arguments) = split_instance(instance);
        let outside = Evaluator {
            globals: self,
            template_arguments: &[],
            arguments: &[],
            assumed,
        };
        let mut found = Evaluated::default();
        for (index, outline) in self.outlines.iter().enumerate() {
            let may_name = |site: &&LaunchSite| site.passed_as.is_some() || names(&site.name, name);
            for site in outline.sites.iter().filter(may_name) {
                let template_arguments = site.bind(&instance_arguments);
                for passed in self.ways_to(site.within.as_ref(), outside, MAX_WRAPPERS) {
                    let evaluator = Evaluator {
                        template_arguments: &template_arguments,
                        arguments: &passed,
                        ..outside
                    };
                    let is_passed = |index: usize| matches!(passed.get(index), Some(Some(Value::Open(it))) if names(&it.name, name));
                    let exact = Evaluator {
                        assumed: &|_| None,
                        ..evaluator
                    };
                    if site.passed_as.is_none_or(is_passed)
                        && site.may_launch(&instance_arguments, &exact)
                    {
                        let of_block = Evaluator {
                            assumed: assumed_in_block,
                            ..evaluator
                        };
                        // A caller may test what it passes.
                        let alone = Evaluator {
                            arguments: &[],
                            ..exact
                        };
                        found.has_empty |= site.is_empty(&alone);
                        found.sites.push((index, site.line));
                        found.launches.push(site.launch(&evaluator, &of_block));
                        found.open.extend(site.open_arguments(&evaluator));
                    }
                }
            }
        }
        found.sites.dedup();
        found
    }

    /// With no call in sight, or too many, there is one way on which nothing is known.
    fn ways_to(
        &self,
        function: Option<&HostFunction>,
        outside: Evaluator,
        depth: usize,
    ) -> Vec<Passed> {
        let unknown = vec![Passed::new()];
        let are_listed = self.outlines.iter().all(|it| it.calls.len() <= MAX_CALLS);
        let Some(function) = function.filter(|_| depth > 0 && are_listed) else {
            return unknown;
        };
        let calls = self.outlines.iter().flat_map(|outline| &outline.calls);
        let calls = calls.filter(|call| {
            call.callee == function.name && function.arity.contains(&call.arguments.len())
        });
        let mut ways = Vec::new();
        for (count, call) in calls.enumerate() {
            for arguments in self.ways_to(call.within.as_ref(), outside, depth - 1) {
                let caller = Evaluator {
                    arguments: &arguments,
                    ..outside
                };
                let passed = call
                    .arguments
                    .iter()
                    .map(|it| caller.evaluate(it))
                    .collect();
                if !ways.contains(&passed) {
                    ways.push(passed);
                }
            }
            if ways.len().max(count) > MAX_WAYS {
                return unknown;
            }
        }
        if ways.is_empty() { unknown } else { ways }
    }
}

impl Globals for Unit {
    /// The values of a constant, or the results of a function.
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
    fn is_empty(&self, evaluator: &Evaluator) -> bool {
        let has_zero = |shape| {
            evaluator
                .dim3(shape)
                .is_some_and(|sides| sides.contains(&0))
        };
        !self.may_be_skipped && (has_zero(&self.grid) || has_zero(&self.block))
    }

    fn open_arguments(&self, evaluator: &Evaluator) -> Vec<(usize, Variable)> {
        let mut open = Vec::new();
        for (index, argument) in self.arguments.iter().enumerate() {
            if let Some(Value::Open(variable)) = evaluator.evaluate(argument) {
                open.push((index, variable));
            }
        }
        open
    }

    fn launch(&self, evaluator: &Evaluator, of_block: &Evaluator) -> Launch {
        let values: Vec<_> = self
            .arguments
            .iter()
            .map(|it| evaluator.evaluate(it))
            .collect();
        let argument = |index: usize| match values[index].as_ref()? {
            Value::Integer(number) => Some(Argument::Integer(*number)),
            Value::Float(number) => Some(Argument::Float(*number)),
            Value::Dim3(_) => None,
            Value::Open(variable) => {
                let earlier = values[..index].iter().position(|it| *it == values[index]);
                let assumed = (evaluator.assumed)(variable);
                assumed
                    .map(Argument::Integer)
                    .or(earlier.map(Argument::SameAs))
            }
        };
        let shared_bytes = evaluator.number(&self.shared_bytes);
        Launch {
            grid: evaluator.dim3(&self.grid).and_then(positive_sides),
            block: of_block.dim3(&self.block).and_then(valid_block),
            shared_bytes: shared_bytes.and_then(|bytes| bytes.try_into().ok()),
            arguments: (0..values.len())
                .filter_map(|index| Some((index, argument(index)?)))
                .collect(),
        }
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

/// Such a variable follows from the sizes in a way that was not understood.
fn counts_blocks(variable: &Variable) -> bool {
    let name = variable.name.to_lowercase();
    name.contains("block") || name.contains("grid")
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
pub(super) fn split_instance(instance: &str) -> (&str, Vec<&str>) {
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

fn names(written: &str, qualified: &str) -> bool {
    let scope = qualified.strip_suffix(written.trim_start_matches("::"));
    scope.is_some_and(|scope| scope.is_empty() || scope.ends_with("::"))
}

fn positive_sides(shape: [i64; 3]) -> Option<[u32; 3]> {
    let [x, y, z] = shape.map(|size| u32::try_from(size).ok().filter(|&size| size > 0));
    Some([x?, y?, z?])
}

/// A block that is too large stays, so that the launch can be reported.
fn valid_block(shape: [i64; 3]) -> Option<[u32; 3]> {
    let [x, y, z] = positive_sides(shape)?;
    x.checked_mul(y)?.checked_mul(z)?;
    Some([x, y, z])
}

fn agreed<T: PartialEq>(launches: &[Launch], part: impl Fn(&Launch) -> Option<T>) -> Option<T> {
    let first = part(launches.first()?);
    launches
        .iter()
        .all(|other| part(other) == first)
        .then_some(first)?
}
