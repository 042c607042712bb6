//! The order in which a warp runs blocks, and the loops that they form.

/// Bounds the recursion over nested loops.
const MAX_NESTING: usize = 32;

/// Over the blocks that can be reached, numbered so that every edge but a loop's back edge leads to
/// a later one.
pub struct Loops {
    /// The block that each number stands for, and the reverse.
    pub order: Vec<usize>,
    pub numbers: Vec<Option<usize>>,
    /// The head of the innermost loop around each block. A head lies in its own loop.
    innermost: Vec<Option<usize>>,
    /// For a head, the head of the loop around its own.
    outer: Vec<Option<usize>>,
    /// Each block's place in a walk of the dominator tree, and the size of its subtree.
    dominated: Vec<(usize, usize)>,
}

impl Loops {
    /// `None` if a loop has two entries, or lies too deep.
    pub fn new(successors: &[Vec<usize>]) -> Option<Self> {
        let order = reverse_postorder(successors);
        let mut numbers = vec![None; successors.len()];
        for (number, &block) in order.iter().enumerate() {
            numbers[block] = Some(number);
        }
        let mut predecessors = vec![Vec::new(); order.len()];
        for (number, &block) in order.iter().enumerate() {
            successors[block]
                .iter()
                .filter_map(|&next| numbers[next])
                .for_each(|next| predecessors[next].push(number));
        }
        let innermost = vec![None; order.len()];
        let outer = vec![None; order.len()];
        let mut loops = Self {
            order,
            numbers,
            innermost,
            outer,
            dominated: dominator_tree(&predecessors),
        };
        for head in (0..predecessors.len()).rev() {
            let mut pending: Vec<_> = predecessors[head]
                .iter()
                .copied()
                .filter(|&block| block >= head)
                .collect();
            if pending.iter().any(|&latch| !loops.dominates(head, latch)) {
                return None;
            }
            loops.innermost[head] = (!pending.is_empty()).then_some(head);
            while let Some(block) = pending.pop() {
                match loops.around(block).enumerate().last() {
                    Some((MAX_NESTING.., _)) => return None,
                    Some((_, outermost)) if outermost == head => {}
                    Some((_, inner)) => {
                        loops.outer[inner] = Some(head);
                        pending.extend(&predecessors[inner]);
                    }
                    None => {
                        loops.innermost[block] = Some(head);
                        pending.extend(&predecessors[block]);
                    }
                }
            }
        }
        Some(loops)
    }

    /// The heads of the loops around a block, from the innermost out.
    pub fn around(&self, block: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.innermost.get(block).copied().flatten(), |&head| {
            self.outer[head]
        })
    }

    pub fn dominates(&self, a: usize, b: usize) -> bool {
        let (start, size) = self.dominated[a];
        (start..start + size).contains(&self.dominated[b].0)
    }
}

fn reverse_postorder(blocks: &[Vec<usize>]) -> Vec<usize> {
    let mut order = Vec::new();
    let mut seen = vec![false; blocks.len()];
    let mut stack = vec![(0, blocks[0].iter().copied())];
    seen[0] = true;
    while let Some((block, successors)) = stack.last_mut() {
        if let Some(next) = successors.find(|&next| !std::mem::replace(&mut seen[next], true)) {
            stack.push((next, blocks[next].iter().copied()));
        } else {
            order.push(*block);
            stack.pop();
        }
    }
    order.reverse();
    order
}

/// One pass is enough where every loop has one entry.
fn dominator_tree(predecessors: &[Vec<usize>]) -> Vec<(usize, usize)> {
    let mut parents = vec![0; predecessors.len()];
    for block in 1..parents.len() {
        let common = |mut a: usize, mut b: usize| {
            while a != b {
                (a, b) = (a.min(b), parents[a.max(b)]);
            }
            a
        };
        parents[block] = predecessors[block]
            .iter()
            .copied()
            .filter(|&p| p < block)
            .reduce(common)
            .unwrap_or(0);
    }
    let mut tree = vec![(0, 1); parents.len()];
    for block in (1..parents.len()).rev() {
        tree[parents[block]].1 += tree[block].1;
    }
    let mut next_child = vec![1; parents.len()];
    for block in 1..parents.len() {
        tree[block].0 = next_child[parents[block]];
        next_child[parents[block]] += tree[block].1;
        next_child[block] = tree[block].0 + 1;
    }
    tree
}
