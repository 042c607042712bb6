//! ptxas joins neighbouring accesses to shared memory into one wide one, where it can prove their
//! alignment.
//!
//! A local build tells what it did. Without one, the rules are those that ptxas 13.2 shows on small
//! kernels.

use rustc_hash::FxHashMap;

use super::known_launch::KnownLaunch;
use super::linear::{Form, Forms};
use super::memory::Merging;
use super::memory::{Memory, Transfer};
use super::program::{MemoryUse, Program, Source};

/// In bytes, the widest first.
const WIDTHS: [u32; 2] = [16, 8];

struct Candidate {
    /// Its block, and its step there.
    place: (usize, usize),
    address: Form,
    bytes: u32,
    built_width: Option<u32>,
}

/// Accesses that differ only by a constant in the address, with nothing between them that they may
/// not pass.
#[derive(PartialEq, Eq, Hash)]
struct Neighbours {
    block: usize,
    stretch: usize,
    transfer: Transfer,
    guard: Option<Source>,
    sum: u64,
}

/// Gives each access that is joined the width of the whole.
pub fn merge_neighbours(program: &mut Program, launch: &KnownLaunch) {
    if launch.is_simulated {
        let steps = program.blocks.iter_mut().flat_map(|block| &mut block.steps);
        return steps
            .filter_map(|step| step.memory.as_mut())
            .for_each(|memory| memory.access.merging = Merging::Never);
    }
    for (neighbours, mut candidates) in groups(program, launch) {
        candidates.sort_by_key(|candidate| candidate.address.constant);
        for width in WIDTHS {
            let window =
                |candidate: &Candidate| candidate.address.constant.div_euclid(width.into());
            for members in candidates.chunk_by(|a, b| window(a) == window(b)) {
                let merges = was_merged(members, width)
                    .unwrap_or_else(|| can_merge(members, neighbours.transfer, width));
                for member in members
                    .iter()
                    .filter(|member| merges && member.built_width.is_none())
                {
                    let (block, step) = member.place;
                    program.blocks[block].steps[step]
                        .memory
                        .iter_mut()
                        .for_each(|memory| widen(memory, width));
                }
            }
        }
    }
    take_built_widths(program, launch);
}

/// ptxas puts a joined access on the line of one member, and gives the others no instruction.
fn was_merged(members: &[Candidate], width: u32) -> Option<bool> {
    members
        .iter()
        .filter_map(|member| member.built_width)
        .map(|built| built == width)
        .reduce(|a, b| a || b)
}

/// These also show where ptxas joined the rounds of a loop, and where it did not.
fn take_built_widths(program: &mut Program, launch: &KnownLaunch) {
    for step in program.blocks.iter_mut().flat_map(|block| &mut block.steps) {
        let memory = step
            .memory
            .as_mut()
            .filter(|memory| memory.access.merging == Merging::Allowed);
        if let Some((memory, &width)) = memory.zip(launch.built_widths.get(&step.statement)) {
            memory.access.merging = Merging::Never;
            widen(memory, width);
        }
    }
}

fn groups(program: &Program, launch: &KnownLaunch) -> FxHashMap<Neighbours, Vec<Candidate>> {
    let mut groups = FxHashMap::<_, Vec<_>>::default();
    let may_merge = |memory: &MemoryUse| memory.access.merging == Merging::Allowed;
    let has_candidates = program
        .steps()
        .any(|step| step.memory.as_ref().is_some_and(may_merge));
    let Some(mut forms) = has_candidates.then(|| Forms::settled(program)).flatten() else {
        return groups;
    };
    let mut stretch = 0;
    let mut last_shared = None;
    forms.walk(|forms, place, step| {
        stretch += usize::from(step.is_fence);
        let Some(memory) = step
            .memory
            .as_ref()
            .filter(|it| it.access.memory != Some(Memory::Global))
        else {
            return;
        };
        let transfer = memory.access.transfer;
        let address = forms.of(memory.address);
        // Loads pass other loads, and stores pass stores that provably go elsewhere.
        let is_load = matches!(transfer, Transfer::Load | Transfer::Matrix);
        let kind = Some((!is_load).then_some(address.sum));
        stretch += usize::from(std::mem::replace(&mut last_shared, kind) != kind);
        if may_merge(memory) {
            let neighbours = Neighbours {
                block: place.0,
                stretch,
                transfer,
                guard: step.guard,
                sum: address.sum,
            };
            let built_width = launch.built_widths.get(&step.statement).copied();
            let candidate = Candidate {
                place,
                address,
                bytes: memory.access.bytes,
                built_width,
            };
            groups.entry(neighbours).or_default().push(candidate);
        }
    });
    groups
}

/// `members` lie in one aligned window of that width.
fn can_merge(members: &[Candidate], transfer: Transfer, width: u32) -> bool {
    let narrowest = if transfer == Transfer::Load {
        4
    } else {
        (width / 4).max(2)
    };
    let fits = |member: &Candidate| (narrowest..=width).contains(&member.bytes);
    if !members
        .iter()
        .all(|member| fits(member) && member.address.alignment >= width.ilog2())
    {
        return false;
    }
    let bytes_of = |member: &Candidate| {
        ((1_u64 << member.bytes) - 1) << member.address.constant.rem_euclid(width.into())
    };
    let covered = members
        .iter()
        .fold(0, |covered, member| covered | bytes_of(member))
        .count_ones();
    // A load may read one word of four that nothing needs.
    covered == width || transfer == Transfer::Load && covered * 4 >= width * 3
}

fn widen(memory: &mut MemoryUse, width: u32) {
    if memory.access.bytes < width {
        (memory.access.bytes, memory.access.merging) = (width, Merging::Done);
    }
}
