//! A control-flow graph over numbered blocks: order, dominators, post-dominators and natural loops.

use std::sync::OnceLock;

#[derive(Debug, Clone)]
pub struct Graph {
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
    dominators: Dominators,
    post_dominators: OnceLock<Dominators>,
    loops: Vec<Loop>,
    innermost: Vec<Option<usize>>,
    is_reducible: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Loop {
    pub head: usize,
    /// The index of the loop around it, which is greater than its own.
    pub outer: Option<usize>,
}

#[derive(Debug, Clone)]
struct Dominators {
    /// The blocks that can be reached, in reverse postorder.
    order: Vec<usize>,
    /// Each block's place in `order`.
    positions: Vec<Option<usize>>,
    parents: Vec<Option<usize>>,
    /// Each block's subtree, as a range of a walk of the tree.
    subtrees: Vec<std::ops::Range<usize>>,
}

impl Graph {
    /// Block 0 is the entry.
    pub fn new(successors: Vec<Vec<usize>>) -> Self {
        let entries: &[usize] = if successors.is_empty() { &[] } else { &[0] };
        Self::with_entries(successors, entries)
    }

    /// For several functions in one graph.
    pub fn with_entries(successors: Vec<Vec<usize>>, entries: &[usize]) -> Self {
        let mut predecessors = vec![Vec::new(); successors.len()];
        for (block, targets) in successors.iter().enumerate() {
            for &target in targets {
                predecessors[target].push(block);
            }
        }
        let mut graph = Self {
            dominators: Dominators::new(&successors, &predecessors, entries),
            post_dominators: OnceLock::new(),
            loops: Vec::new(),
            innermost: vec![None; successors.len()],
            is_reducible: true,
            successors,
            predecessors,
        };
        graph.find_loops();
        graph
    }

    pub fn block_count(&self) -> usize {
        self.successors.len()
    }

    pub fn successors(&self, block: usize) -> &[usize] {
        &self.successors[block]
    }

    pub fn predecessors(&self, block: usize) -> &[usize] {
        &self.predecessors[block]
    }

    /// The blocks that can be reached. Every edge that closes no cycle leads to a later one.
    pub fn reverse_postorder(&self) -> &[usize] {
        &self.dominators.order
    }

    /// A block's place in [`Self::reverse_postorder`].
    pub fn position(&self, block: usize) -> Option<usize> {
        self.dominators.positions[block]
    }

    pub fn immediate_dominator(&self, block: usize) -> Option<usize> {
        self.dominators.parents[block]
    }

    /// A block that can be reached dominates itself.
    pub fn dominates(&self, above: usize, below: usize) -> bool {
        self.dominators.dominates(above, below)
    }

    /// The first block that every way from this one to an end passes.
    pub fn immediate_post_dominator(&self, block: usize) -> Option<usize> {
        self.post_dominators().parents[block]
    }

    pub fn post_dominates(&self, later: usize, earlier: usize) -> bool {
        self.post_dominators().dominates(later, earlier)
    }

    /// False if a cycle has two entries. Such a cycle is not among the loops.
    pub fn is_reducible(&self) -> bool {
        self.is_reducible
    }

    /// An inner loop comes before the loops around it.
    pub fn loops(&self) -> &[Loop] {
        &self.loops
    }

    /// Indices into [`Self::loops`], from the innermost out. A head lies in its own loop.
    pub fn loops_around(&self, block: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.innermost[block], |&index| self.loops[index].outer)
    }

    pub fn loop_contains(&self, index: usize, block: usize) -> bool {
        self.loops_around(block).any(|around| around == index)
    }

    /// The loop whose head this block is.
    pub fn loop_at(&self, block: usize) -> Option<usize> {
        self.innermost[block].filter(|&index| self.loops[index].head == block)
    }

    /// A reverse postorder in which each loop's blocks also stand together.
    pub fn nested_order(&self) -> Vec<usize> {
        let mut order = self.dominators.order.clone();
        order.sort_by_cached_key(|&block| {
            let heads = self.loops_around(block).map(|index| self.loops[index].head);
            let mut path: Vec<_> = [block]
                .into_iter()
                .chain(heads)
                .map(|it| self.position(it))
                .collect();
            path.reverse();
            path
        });
        order
    }

    fn post_dominators(&self) -> &Dominators {
        self.post_dominators.get_or_init(|| {
            let ends: Vec<_> = (0..self.block_count())
                .filter(|&block| self.successors[block].is_empty())
                .collect();
            Dominators::new(&self.predecessors, &self.successors, &ends)
        })
    }

    fn find_loops(&mut self) {
        for position in (0..self.dominators.order.len()).rev() {
            let head = self.dominators.order[position];
            let mut latches = Vec::new();
            for &block in &self.predecessors[head] {
                if self.dominates(head, block) {
                    latches.push(block);
                } else if self.position(block) >= Some(position) {
                    self.is_reducible = false;
                }
            }
            if !latches.is_empty() {
                self.add_loop(head, latches);
            }
        }
    }

    /// Walks back from the latches to the head, over whole inner loops at a time.
    fn add_loop(&mut self, head: usize, mut pending: Vec<usize>) {
        let index = self.loops.len();
        self.loops.push(Loop { head, outer: None });
        self.innermost[head] = Some(index);
        while let Some(block) = pending.pop() {
            match self.loops_around(block).last() {
                Some(outermost) if outermost == index => {}
                Some(inner) => {
                    self.loops[inner].outer = Some(index);
                    pending.extend(&self.predecessors[self.loops[inner].head]);
                }
                None if self.position(block).is_some() => {
                    self.innermost[block] = Some(index);
                    pending.extend(&self.predecessors[block]);
                }
                None => {}
            }
        }
    }
}

impl Dominators {
    /// The iteration of Cooper, Harvey and Kennedy. Number 0 is a root above all entries.
    fn new(successors: &[Vec<usize>], predecessors: &[Vec<usize>], entries: &[usize]) -> Self {
        let order = reverse_postorder(successors, entries);
        let mut positions = vec![None; successors.len()];
        for (position, &block) in order.iter().enumerate() {
            positions[block] = Some(position);
        }
        let number = |block: usize| positions[block].map(|position: usize| position + 1);
        let mut parents = vec![None; order.len() + 1];
        for entry in entries.iter().filter_map(|&entry| number(entry)) {
            parents[entry] = Some(0);
        }
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (own, &block) in (1..).zip(&order) {
                if parents[own] == Some(0) {
                    continue;
                }
                let parent = predecessors[block]
                    .iter()
                    .filter_map(|&earlier| number(earlier))
                    .filter(|&earlier| parents[earlier].is_some())
                    .reduce(|a, b| common_ancestor(&parents, a, b));
                has_changed |= parents[own] != parent;
                parents[own] = parent;
            }
        }

        let numbered_subtrees = subtrees(&parents);
        let mut tree = Self {
            parents: vec![None; successors.len()],
            subtrees: vec![0..0; successors.len()],
            order,
            positions,
        };
        for (own, &block) in (1..).zip(&tree.order) {
            tree.parents[block] =
                parents[own].and_then(|parent| Some(tree.order[parent.checked_sub(1)?]));
            tree.subtrees[block] = numbered_subtrees[own].clone();
        }
        tree
    }

    fn dominates(&self, above: usize, below: usize) -> bool {
        self.subtrees[above].contains(&self.subtrees[below].start)
    }
}

fn common_ancestor(parents: &[Option<usize>], mut a: usize, mut b: usize) -> usize {
    while a != b {
        (a, b) = (a.min(b), parents[a.max(b)].unwrap_or(0));
    }
    a
}

/// A parent's number is less than its children's.
fn subtrees(parents: &[Option<usize>]) -> Vec<std::ops::Range<usize>> {
    let mut sizes = vec![1; parents.len()];
    for child in (1..parents.len()).rev() {
        sizes[parents[child].unwrap_or(0)] += sizes[child];
    }
    let mut ranges = vec![0..sizes[0]; parents.len()];
    let mut next_start = vec![1; parents.len()];
    for child in 1..parents.len() {
        let parent = parents[child].unwrap_or(0);
        let start = next_start[parent];
        ranges[child] = start..start + sizes[child];
        next_start[parent] += sizes[child];
        next_start[child] = start + 1;
    }
    ranges
}

fn reverse_postorder(successors: &[Vec<usize>], entries: &[usize]) -> Vec<usize> {
    let mut order = Vec::new();
    let mut is_seen = vec![false; successors.len()];
    for &entry in entries.iter().rev() {
        if std::mem::replace(&mut is_seen[entry], true) {
            continue;
        }
        let mut stack = vec![(entry, successors[entry].iter())];
        while let Some((block, rest)) = stack.last_mut() {
            if let Some(&next) = rest.find(|&&next| !is_seen[next]) {
                is_seen[next] = true;
                stack.push((next, successors[next].iter()));
            } else {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    fn graph(successors: &[&[usize]]) -> Graph {
        Graph::new(successors.iter().map(|it| it.to_vec()).collect())
    }

    #[test]
    fn the_sides_of_a_diamond_meet_again() {
        let diamond = graph(&[&[1, 2], &[3], &[3], &[], &[3]]);
        assert_eq!(diamond.immediate_dominator(3), Some(0));
        assert_eq!(diamond.immediate_post_dominator(0), Some(3));
        assert!(diamond.post_dominates(3, 1) && !diamond.dominates(1, 3));
        assert_eq!(diamond.position(4), None);
        assert!(!diamond.dominates(0, 4));
    }

    #[test]
    fn loops_nest_and_stand_together() {
        let nest = graph(&[&[1], &[2, 4], &[2, 3], &[1], &[]]);
        let heads = |block| {
            nest.loops_around(block)
                .map(|index| nest.loops()[index].head)
                .collect::<Vec<_>>()
        };
        assert_eq!(
            [heads(2), heads(3), heads(4)],
            [vec![2, 1], vec![1], vec![]]
        );
        assert_eq!(nest.nested_order(), [0, 1, 2, 3, 4]);
        assert!(nest.is_reducible());
    }

    #[test]
    fn a_cycle_with_two_entries_is_no_loop() {
        let tangle = graph(&[&[1, 2], &[2], &[1, 3], &[]]);
        assert!(!tangle.is_reducible() && tangle.loops().is_empty());
        assert_eq!(tangle.immediate_dominator(2), Some(0));
    }

    #[test]
    fn each_entry_has_a_tree_of_its_own() {
        let functions = Graph::with_entries(vec![vec![1], vec![], vec![3], vec![]], &[0, 2]);
        assert_eq!(functions.immediate_dominator(2), None);
        assert_eq!(functions.immediate_dominator(3), Some(2));
        assert_eq!(Graph::new(Vec::new()).block_count(), 0);
    }
}
