//! Tries each padding of a shared array's rows on every access of that array.

use model::predict::{Memory, Pattern, lanes_of};
use sass::cubin::{self, Operation};

use super::case::Case;
use super::finding::{Padding, Variable};
use super::site::Site;
use super::spacing::ROW_OF_BANKS_BYTES;
use crate::findings::grade::FINDING_FACTOR;

/// The one that leaves the fewest conflicts, for a fault whose lanes are `distance` bytes apart.
/// `None` if none helps.
pub fn best(case: &Case, fault: &[&Site], distance: u64) -> Option<Padding> {
    let step = alignment(case, fault[0]);
    let mut accesses = Vec::<&Site>::new();
    for site in accesses_of_array(case, fault[0]).filter(|site| site.pattern.is_some()) {
        if accesses
            .iter()
            .all(|known| (&known.pattern, known.bytes) != (&site.pattern, site.bytes))
        {
            accesses.push(site);
        }
    }
    let declared = case
        .variable(fault[0])
        .and_then(|it| declared_row_bytes(&it));
    let row_bytes = match declared {
        Some(row) if distance.is_multiple_of(row) => row,
        _ if step > own_width(fault[0]) => row_bytes(fault, &accesses, distance),
        _ => distance,
    };
    let factors = |bytes: u64| {
        accesses
            .iter()
            .filter_map(move |site| padded_factor(site, row_bytes, bytes))
    };
    let total = |bytes: u64| factors(bytes).sum::<f64>();
    let candidates = (step..ROW_OF_BANKS_BYTES).step_by(step as usize);
    let bytes = candidates.min_by(|&a, &b| total(a).total_cmp(&total(b)))?;
    let is_own_better =
        padded_factor(fault[0], row_bytes, bytes)? < padded_factor(fault[0], row_bytes, 0)?;
    let worst = factors(bytes).fold(1.0, f64::max);
    let conflict_left = (worst >= FINDING_FACTOR).then_some(worst);
    (is_own_better && total(bytes) < total(0)).then_some(Padding {
        row_bytes,
        bytes,
        conflict_left,
    })
}

/// What a padding must be a multiple of, or it misaligns some access of the array.
pub fn alignment(case: &Case, site: &Site) -> u64 {
    accesses_of_array(case, site)
        .map(own_width)
        .fold(own_width(site), u64::max)
}

fn declared_row_bytes(variable: &Variable) -> Option<u64> {
    let array = variable
        .declaration
        .as_ref()
        .filter(|array| array.sides.len() > 1)?;
    array
        .row_length?
        .checked_mul(variable.element_bytes)
        .filter(|&bytes| bytes > 0)
}

fn own_width(site: &Site) -> u64 {
    site.bytes.unwrap_or(4).max(4).into()
}

/// An access whose array is not known may be of any.
fn accesses_of_array<'a>(case: &'a Case, site: &'a Site) -> impl Iterator<Item = &'a Site> {
    let is_shared = |other: &Site| match other.operation {
        Operation::Load(memory) | Operation::Store(memory) | Operation::Atomic(memory) => {
            memory == cubin::Memory::Shared
                || other
                    .pattern
                    .as_ref()
                    .is_some_and(|it| it.memory == Memory::Shared)
        }
        operation => operation == Operation::AsyncCopy,
    };
    let may_be_same = |other: &Site| {
        site.array
            .as_ref()
            .zip(other.array.as_ref())
            .is_none_or(|(own, theirs)| own == theirs)
    };
    case.sites
        .iter()
        .filter(move |other| is_shared(other) && may_be_same(other))
}

/// Lanes can be several rows apart. That shows where the fault's accesses start on the rows between
/// them, and no warp covers more than such a row in one piece.
fn row_bytes(fault: &[&Site], accesses: &[&Site], distance: u64) -> u64 {
    let gaps = fault.iter().map(|site| site.start.abs_diff(fault[0].start));
    let candidate = gaps.fold(distance, greatest_common_divisor);
    let patterns = accesses.iter().filter_map(|site| site.pattern.as_deref());
    let longest_piece = patterns.map(longest_piece).max().unwrap_or(0);
    if candidate >= longest_piece.max(ROW_OF_BANKS_BYTES) {
        candidate
    } else {
        distance
    }
}

fn longest_piece(pattern: &Pattern) -> u64 {
    let mut offsets: Vec<_> = lanes_of(pattern.lanes)
        .map(|lane| pattern.offsets[lane])
        .collect();
    offsets.sort_unstable();
    offsets.dedup();
    let pieces = offsets.chunk_by(|a, b| b.abs_diff(*a) == u64::from(pattern.bytes));
    pieces
        .map(|piece| piece.len() as u64 * u64::from(pattern.bytes))
        .max()
        .unwrap_or(0)
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 {
        a
    } else {
        greatest_common_divisor(b, a % b)
    }
}

/// The warp's lowest address is taken to start a row.
fn padded_factor(site: &Site, row_bytes: u64, padding: u64) -> Option<f64> {
    let pattern = site
        .pattern
        .as_deref()
        .filter(|pattern| pattern.memory == Memory::Shared)?;
    let lowest = lanes_of(pattern.lanes)
        .map(|lane| pattern.offsets[lane])
        .min()?;
    let mut padded = pattern.clone();
    for lane in lanes_of(pattern.lanes) {
        let row = pattern.offsets[lane].abs_diff(lowest) / row_bytes;
        padded.offsets[lane] += (row * padding) as i64;
    }
    // ptxas no longer joins accesses whose rows have lost their alignment.
    if !padding.is_multiple_of(pattern.bytes.into()) {
        padded.bytes = site.bytes?;
    }
    let cost = padded.cost()?;
    Some(f64::from(cost.most) / f64::from(cost.fewest))
}
