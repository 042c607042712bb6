//! Sets of lanes that depend on run-time choices, as decision diagrams with lane masks for leaves.
//!
//! They serve as predicates and as the lanes on a path. Equal sets have one form, so the two sides
//! of any branch add up to what they were before it.

use rustc_hash::FxHashMap;

use super::fingerprint::fingerprint;
use super::prediction::Doubt;

/// Bounds the recursion over a diagram.
const MAX_DEPTH: u32 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Set {
    Mask(u32),
    Node(u32),
}

/// How far the lanes of a warp can disagree.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Spread {
    Never,
    /// Only in a warp that straddles the bound of a check such as `i < n`.
    AtBound,
    Freely,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Condition {
    /// A bounds check, which holds for all lanes of a usual warp.
    Check,
    /// One number that the warp shares is below another.
    Order,
    /// Anything else, such as a flag or the end of a loop.
    Other,
}

/// A condition that is not known before the run.
#[derive(Clone, Copy)]
pub struct Choice {
    pub condition: Condition,
    pub spread: Spread,
    /// Equal in two warps only if the condition holds equally often in both.
    pub identity: u64,
    pub doubt: Doubt,
}

#[derive(Clone, Copy)]
pub struct Summary {
    /// The lanes that can be in the set.
    pub lanes: u32,
    /// Whether each outcome is all of `lanes` or none.
    pub is_all_or_none: bool,
    /// The widest of its choices.
    pub spread: Spread,
    /// Equal for sets that are equally often not empty. 0 if there is no choice.
    pub context: u64,
    /// One of its choices is a [`Condition::Other`].
    pub has_flag: bool,
    has_check: bool,
    depth: u32,
}

#[derive(Default)]
pub struct Sets {
    /// Counts against the limit of steps. Past it, results mean nothing.
    pub steps: usize,
    pub max_steps: usize,
    choices: Vec<Choice>,
    nodes: Vec<(Node, Summary)>,
    interned: FxHashMap<Node, u32>,
    combined: FxHashMap<(Combine, Set, Set), Set>,
    bounded: FxHashMap<(Combine, Spread, Set), Set>,
    usual: FxHashMap<Set, Set>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Combine {
    And,
    Or,
    Xor,
    /// All lanes where neither set is empty.
    Both,
}

/// Later choices stand nearer the root.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    choice: usize,
    no: Set,
    yes: Set,
}

impl Set {
    pub const NONE: Self = Self::Mask(0);
    pub const ALL: Self = Self::Mask(u32::MAX);
}

impl Sets {
    pub fn new(max_steps: usize) -> Self {
        Self {
            max_steps,
            ..Self::default()
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.steps > self.max_steps
    }

    /// The lanes for which a new choice holds.
    pub fn choose(&mut self, choice: Choice) -> Set {
        self.choices.push(choice);
        self.node(Node {
            choice: self.choices.len() - 1,
            no: Set::NONE,
            yes: Set::ALL,
        })
    }

    pub fn choice_count(&self) -> usize {
        self.choices.len()
    }

    /// Whether it rests on a choice made after there were `count`.
    pub fn is_newer(&self, set: Set, count: usize) -> bool {
        self.root(set).is_some_and(|node| node.choice >= count)
    }

    /// What its widest choice depends on.
    pub fn doubt(&self, set: Set) -> Option<Doubt> {
        let mut node = self.root(set)?;
        let spread = self.summary(set).spread;
        while self.choices[node.choice].spread != spread {
            node = self.root(if self.summary(node.no).spread == spread {
                node.no
            } else {
                node.yes
            })?;
        }
        Some(self.choices[node.choice].doubt)
    }

    pub fn summary(&self, set: Set) -> Summary {
        match set {
            Set::Mask(lanes) => Summary {
                lanes,
                is_all_or_none: true,
                spread: Spread::Never,
                context: 0,
                has_flag: false,
                has_check: false,
                depth: 0,
            },
            Set::Node(node) => self.nodes[node as usize].1,
        }
    }

    pub fn not(&mut self, set: Set) -> Set {
        self.combine(Combine::Xor, set, Set::ALL)
    }

    /// The set in a warp that passes every bounds check.
    pub fn usual(&mut self, set: Set) -> Set {
        if !self.summary(set).has_check {
            return set;
        }
        let Some(node) = self.root(set) else {
            return set;
        };
        if let Some(&known) = self.usual.get(&set) {
            return known;
        }
        let mut usual = self.usual(node.yes);
        if self.choices[node.choice].condition != Condition::Check {
            let no = self.usual(node.no);
            usual = self.node(Node {
                no,
                yes: usual,
                ..node
            });
        }
        self.usual.insert(set, usual);
        usual
    }

    /// The lanes of `set` for which the predicate holds, and the rest.
    pub fn divide(&mut self, set: Set, predicate: Set) -> (Set, Set) {
        if predicate == Set::ALL {
            return (set, Set::NONE);
        }
        let opposite = self.not(predicate);
        (
            self.combine(Combine::And, set, predicate),
            self.combine(Combine::And, set, opposite),
        )
    }

    /// Whether one warp can have lanes in both.
    pub fn spread(&mut self, a: Set, b: Set) -> Spread {
        let mut can_meet = |free| self.meeting(a, b, Combine::Or, free) != Set::NONE;
        if !can_meet(Spread::AtBound) {
            Spread::Never
        } else if can_meet(Spread::Freely) {
            Spread::Freely
        } else {
            Spread::AtBound
        }
    }

    /// Whether a warp that has lanes in either always has some in both.
    pub fn always_meet(&mut self, a: Set, b: Set) -> bool {
        let either = self.combine(Combine::Or, a, b);
        self.meeting(a, b, Combine::And, Spread::Freely)
            == self.meeting(either, Set::ALL, Combine::Or, Spread::Freely)
    }

    pub fn combine(&mut self, how: Combine, a: Set, b: Set) -> Set {
        use Combine::*;
        match (how, a, b) {
            (And, Set::Mask(a), Set::Mask(b)) => return Set::Mask(a & b),
            (Or, Set::Mask(a), Set::Mask(b)) => return Set::Mask(a | b),
            (Xor, Set::Mask(a), Set::Mask(b)) => return Set::Mask(a ^ b),
            (And | Both, Set::NONE, _) | (And | Both, _, Set::NONE) => return Set::NONE,
            (Both, Set::Mask(_), Set::Mask(_)) | (Or, Set::ALL, _) | (Or, _, Set::ALL) => {
                return Set::ALL;
            }
            (And, Set::ALL, other) | (And, other, Set::ALL) => return other,
            (Or | Xor, Set::NONE, other) | (Or | Xor, other, Set::NONE) => return other,
            (And | Or, ..) if a == b => return a,
            _ if self.is_exhausted() => return Set::NONE,
            _ => {}
        }
        if let Some(&known) = self.combined.get(&(how, a, b)) {
            return known;
        }
        let choice = [a, b]
            .iter()
            .filter_map(|&set| Some(self.root(set)?.choice))
            .max()
            .unwrap_or_default();
        let sides = |set| {
            self.root(set)
                .filter(|node| node.choice == choice)
                .map_or((set, set), |n| (n.no, n.yes))
        };
        let first = sides(a);
        let second = sides(b);
        let no = self.combine(how, first.0, second.0);
        let yes = self.combine(how, first.1, second.1);
        let set = self.node(Node { choice, no, yes });
        self.combined.insert((how, a, b), set);
        set
    }

    /// When both have lanes, for some (`Or`) or all (`And`) outcomes of the choices that spread as
    /// far as `free`.
    fn meeting(&mut self, a: Set, b: Set, how: Combine, free: Spread) -> Set {
        let a = self.bound(a, how, free);
        let b = self.bound(b, how, free);
        self.combine(Combine::Both, a, b)
    }

    fn bound(&mut self, set: Set, how: Combine, free: Spread) -> Set {
        if self.summary(set).spread < free {
            return set;
        }
        let Some(node) = self.root(set) else {
            return set;
        };
        if let Some(&known) = self.bounded.get(&(how, free, set)) {
            return known;
        }
        let no = self.bound(node.no, how, free);
        let yes = self.bound(node.yes, how, free);
        let is_free = self.choices[node.choice].spread >= free;
        let bound = if is_free {
            self.combine(how, no, yes)
        } else {
            self.node(Node { no, yes, ..node })
        };
        self.bounded.insert((how, free, set), bound);
        bound
    }

    fn root(&self, set: Set) -> Option<Node> {
        match set {
            Set::Mask(_) => None,
            Set::Node(node) => Some(self.nodes[node as usize].0),
        }
    }

    fn node(&mut self, node: Node) -> Set {
        self.steps += 1;
        if node.no == node.yes {
            return node.no;
        }
        let choice = self.choices[node.choice];
        let no = self.summary(node.no);
        let yes = self.summary(node.yes);
        let lanes = no.lanes | yes.lanes;
        let summary = Summary {
            lanes,
            is_all_or_none: [no, yes]
                .iter()
                .all(|side| side.is_all_or_none && [0, lanes].contains(&side.lanes)),
            spread: choice.spread.max(no.spread).max(yes.spread),
            context: fingerprint((
                choice.identity,
                no.context,
                no.lanes == 0,
                yes.context,
                yes.lanes == 0,
            )) | 1,
            has_flag: choice.condition == Condition::Other || no.has_flag || yes.has_flag,
            has_check: choice.condition == Condition::Check || no.has_check || yes.has_check,
            depth: no.depth.max(yes.depth) + 1,
        };
        if summary.depth > MAX_DEPTH {
            self.max_steps = 0;
        }
        Set::Node(*self.interned.entry(node).or_insert_with(|| {
            self.nodes.push((node, summary));
            self.nodes.len() as u32 - 1
        }))
    }
}
