//! Which blocks of a grid to run.

/// The last block along an axis often does less than the others. So blocks are sorted into kinds by
/// the axes along which they are last, a bit for each. The very first block, which often has a job
/// of its own, is a kind too.
pub const KINDS: usize = 9;
const FIRST: usize = 8;
/// A grid of up to this many blocks can be run whole.
const SMALL_GRID: f64 = 256.0;

/// Multiples of these cover a line, a square and a cube evenly, and keep clear of any period in the
/// blocks' numbers.
const STRIDES: [[f64; 3]; 3] = [
    [0.618_033_988_75, 0.0, 0.0],
    [0.754_877_666_25, 0.569_840_291, 0.0],
    [0.819_172_513_4, 0.671_043_606_7, 0.549_700_477_9],
];

pub fn kind(block: [u32; 3], grid: [u32; 3]) -> usize {
    if block == [0; 3] {
        return FIRST;
    }
    (0..3)
        .filter(|&axis| grid[axis] > 1 && block[axis] == grid[axis] - 1)
        .map(|axis| 1 << axis)
        .sum()
}

/// How many blocks are of a kind.
pub fn population(kind: usize, grid: [u32; 3]) -> f64 {
    if kind == FIRST {
        return 1.0;
    }
    let side = |axis: usize| match (kind >> axis & 1 == 1, grid[axis]) {
        (true, side) => f64::from(side > 1),
        (false, side) => f64::from(side.max(2) - 1),
    };
    side(0) * side(1) * side(2) - f64::from(kind == 0)
}

/// Different blocks, the most telling first: one of each kind from the commonest on, and then
/// others that are spread evenly. Any number of them from the start is a fair sample. A small grid
/// is given whole.
pub fn blocks(grid: [u32; 3], most: usize) -> Vec<[u32; 3]> {
    let mut kinds: Vec<_> = (0..KINDS)
        .filter(|&kind| population(kind, grid) > 0.0)
        .collect();
    kinds.sort_by(|&a, &b| population(b, grid).total_cmp(&population(a, grid)));
    let total: f64 = kinds.iter().map(|&kind| population(kind, grid)).sum();
    let mut blocks = Vec::new();
    let mut drawn = [0; KINDS];
    let attempts = if total <= SMALL_GRID {
        16 * total as usize
    } else {
        4 * most
    };
    for attempt in 0..attempts {
        // Each kind gets draws in proportion to the root of its size, so that a thin edge gets
        // some.
        let need = |kind: usize| population(kind, grid).sqrt() / f64::from(drawn[kind]);
        let neediest = || {
            kinds
                .iter()
                .copied()
                .max_by(|&a, &b| need(a).total_cmp(&need(b)))
        };
        let Some(chosen) = kinds.get(attempt).copied().or_else(neediest) else {
            break;
        };
        let block = draw(chosen, drawn[chosen], grid);
        drawn[chosen] += 1;
        if !blocks.contains(&block) {
            blocks.push(block);
        }
        if blocks.len() >= most {
            break;
        }
    }
    blocks
}

fn draw(kind: usize, index: u32, grid: [u32; 3]) -> [u32; 3] {
    if kind == FIRST {
        return [0; 3];
    }
    let mut block = grid.map(|side| side.saturating_sub(1));
    let free: Vec<_> = (0..3)
        .filter(|&axis| kind >> axis & 1 == 0 && grid[axis] > 1)
        .collect();
    for (position, &axis) in free.iter().enumerate() {
        let fraction = (0.5 + f64::from(index) * STRIDES[free.len() - 1][position]).fract();
        block[axis] = (fraction * f64::from(block[axis])) as u32;
    }
    block
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kinds_make_up_the_grid() {
        for grid in [[1, 1, 1], [2, 1, 1], [7, 1, 3], [100, 20, 5]] {
            let total: f64 = (0..KINDS).map(|kind| population(kind, grid)).sum();
            assert_eq!(total, f64::from(grid[0] * grid[1] * grid[2]));
        }
    }

    #[test]
    fn the_first_the_last_and_the_edges_come_early() {
        let sample = blocks([100, 50, 1], 5);
        assert!(sample.contains(&[0, 0, 0]) && sample.contains(&[99, 49, 0]));
        assert_eq!(
            sample[..3]
                .iter()
                .map(|&block| kind(block, [100, 50, 1]))
                .collect::<Vec<_>>(),
            [0, 2, 1]
        );
    }

    #[test]
    fn a_small_grid_is_given_whole() {
        assert_eq!(blocks([5, 4, 1], 64).len(), 20);
        assert_eq!(blocks([1, 1, 1], 64), [[0, 0, 0]]);
    }
}
