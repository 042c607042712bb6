//! The loops of a program whose blocks are numbered in the order that a warp runs them.

use crate::graph::Graph;

/// Bounds the recursion over nested loops.
const MAX_NESTING: usize = 32;

/// Every edge but a loop's back edge leads to a later block.
pub struct Loops(Graph);

impl Loops {
    /// `None` if a loop has two entries, or lies too deep.
    pub fn new(graph: Graph) -> Option<Self> {
        let is_too_deep = |head| graph.loops_around(head).nth(MAX_NESTING).is_some();
        let is_simple =
            graph.is_reducible() && !graph.loops().iter().any(|it| is_too_deep(it.head));
        is_simple.then_some(Self(graph))
    }

    /// The heads of the loops around a block, from the innermost out.
    pub fn around(&self, block: usize) -> impl Iterator<Item = usize> {
        let graph = &self.0;
        let own = graph.reverse_postorder().get(block);
        own.into_iter()
            .flat_map(|&own| graph.loops_around(own))
            .filter_map(|index| graph.position(graph.loops()[index].head))
    }

    pub fn dominates(&self, above: usize, below: usize) -> bool {
        let order = self.0.reverse_postorder();
        self.0.dominates(order[above], order[below])
    }
}
