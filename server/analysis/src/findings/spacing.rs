//! How the lanes of a warp lie in memory, which decides the cure of a bad access.

use model::predict::{Memory, Pattern};

/// Addresses this far apart are in the same bank.
pub const ROW_OF_BANKS_BYTES: u64 = 128;

/// The rows of a tile that a warp covers, as in a block that is less than 32 threads wide.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TileRows {
    /// The bytes between them. They need not be neighbours in the array.
    pub distance: u64,
    /// Whether neighbouring lanes stay in one row.
    pub runs_along_rows: bool,
}

/// The bytes from one lane's address to the next one's.
pub fn lane_stride(pattern: &Pattern) -> Option<u64> {
    let [first, second, third, ..] = pattern.offsets;
    let is_even =
        pattern.lanes & 0b111 == 0b111 && second.wrapping_sub(first) == third.wrapping_sub(second);
    is_even
        .then(|| second.abs_diff(first))
        .filter(|&stride| stride > 0)
}

pub fn tile_rows(pattern: &Pattern) -> Option<TileRows> {
    let is_whole_warp_in_shared = pattern.memory == Memory::Shared && pattern.lanes == u32::MAX;
    let grid = Grid::of(&pattern.offsets).filter(|_| is_whole_warp_in_shared)?;
    Some(TileRows {
        distance: grid.inner.max(grid.outer) as u64,
        runs_along_rows: grid.inner < grid.outer,
    })
}

/// Groups of `width` lanes that are `outer` bytes apart, with `inner` bytes between the lanes of a
/// group.
#[derive(Clone, Copy)]
struct Grid {
    start: i64,
    width: i64,
    inner: i64,
    outer: i64,
}

impl Grid {
    /// `None` for lanes that lie in one line.
    fn of(offsets: &[i64; 32]) -> Option<Self> {
        let start = offsets[0];
        let distance = |lane: i64| {
            offsets[lane as usize]
                .checked_sub(start)
                .filter(|it| (1..1 << 32).contains(it))
        };
        let with_width = |width| {
            Some(Self {
                start,
                width,
                inner: distance(1)?,
                outer: distance(width)?,
            })
        };
        let fits =
            |grid: &Self| grid.outer != grid.width * grid.inner && grid.offsets() == *offsets;
        [16, 8, 4, 2].into_iter().filter_map(with_width).find(fits)
    }

    fn offsets(self) -> [i64; 32] {
        let offset = |lane: i64| {
            self.start + lane % self.width * self.inner + lane / self.width * self.outer
        };
        std::array::from_fn(|lane| offset(lane as i64))
    }
}
