//! A warp whose lanes are far apart in global memory asks for more 32-byte sectors than it uses.
//!
//! The cure takes the excess sectors off L1, and off L2 and DRAM as far as they got there.

use super::traffic::{self, Waste};
use crate::advice::case::Case;
use crate::advice::item::{Advice, Kind};
use crate::advice::site::Site;
use crate::findings::Fault;
use crate::words;

/// Lanes that are closer than this read fields of neighbouring structs. Those further apart read a
/// column.
const LARGEST_STRUCT_BYTES: u64 = 64;

const SECTOR_BYTES: f64 = 32.0;

pub fn find(case: &Case) -> Vec<Advice> {
    let weight = |site: &Site| {
        site.finding(Fault::Uncoalesced)
            .map(|_| traffic::excess(site.counts.global))
    };
    let faults = join_fields(case.faults(|site| weight(site).filter(|_| !site.is_atomic())));
    let mut waste = Waste::new(case, &faults, |site| site.counts.global);
    waste.saving =
        traffic::saving_of_sectors(case, waste.excess, waste.all.saturating_sub(waste.excess));

    let item = |sites: &Vec<&Site>| {
        let grade = sites[0].finding(Fault::Uncoalesced)?;
        let subject = traffic::subject(sites);
        let message = match grade.is_predicted {
            true if grade.is_upper_bound => {
                format!(
                    "{subject} asks for up to {}× the sectors that it uses, unless its run-time stride is 1.",
                    words::short(grade.size)
                )
            }
            true => format!(
                "{subject} asks for {}× the sectors that it uses.",
                words::short(grade.size)
            ),
            false => format!(
                "{subject} asks for {}× the sectors that it uses, and so wastes {} of the kernel's requests.",
                words::short(grade.size),
                words::share(waste.share(sites))
            ),
        };
        waste.weigh(
            case,
            sites,
            grade,
            case.item_at(
                sites,
                Kind::Coalescing,
                message,
                cure(case, sites[0], grade.size),
            ),
        )
    };
    faults.iter().filter_map(item).collect()
}

/// The fields of one array of structs are one fault, on however many lines they are used.
fn join_fields(faults: Vec<Vec<&Site>>) -> Vec<Vec<&Site>> {
    let mut joined = Vec::<Vec<&Site>>::new();
    for fault in faults {
        let size = struct_bytes(fault[0]);
        match joined
            .iter_mut()
            .find(|other| size.is_some() && struct_bytes(other[0]) == size)
        {
            Some(other) => other.extend(fault),
            None => joined.push(fault),
        }
    }
    joined
}

fn struct_bytes(site: &Site) -> Option<u64> {
    site.lane_stride().filter(|&stride| {
        site.bytes.is_some_and(|bytes| u64::from(bytes) < stride) && stride <= LARGEST_STRUCT_BYTES
    })
}

fn cure(case: &Case, site: &Site, factor: f64) -> String {
    if case.is_triton {
        return "Let the last axis of the block run along the tensor's contiguous dimension. If that stride is 1 at run \
                time, make it a tl.constexpr or pass a contiguous tensor."
            .into();
    }
    let share_sectors = site
        .bytes
        .is_some_and(|bytes| factor * f64::from(bytes) < 0.75 * SECTOR_BYTES);
    match struct_bytes(site).zip(site.bytes) {
        Some((stride, bytes)) => format!(
            "Lanes are {stride} bytes apart and use {bytes} each. Keep each field in an array of its own, or let \
             neighbouring lanes take neighbouring elements.{}",
            vector_for(stride, bytes).map_or(String::new(), |vector| format!(
                " If a lane uses all {stride}, and they are aligned, it can also move them as {vector}."
            ))
        ),
        None if site.lane_stride().is_some_and(|stride| site.bytes.map(u64::from) == Some(stride)) => "Neighbouring lanes \
            take neighbouring elements, but only a few in each row. Let a warp take longer pieces of fewer rows, as in a \
            block that is wider in x."
            .into(),
        None if share_sectors && site.lane_stride().is_none() => "Lanes are close together, but use only part of each sector. Let \
            neighbouring lanes take neighbouring elements, or let each lane load all that it needs in one wider access."
            .into(),
        None => "Let threadIdx.x run along the array's contiguous dimension. Where another access needs the other order, as \
              in a transpose, pass the data through a tile in shared memory."
            .into(),
    }
}

/// The type that moves a lane's `stride` bytes in fewer accesses.
fn vector_for(stride: u64, bytes: u32) -> Option<&'static str> {
    match stride {
        8 => Some("a float2 or an int2"),
        _ if stride.is_multiple_of(16) && bytes < 16 => Some("float4 or int4"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::advice::fixture::{bare, shown};

    const FIELD_READ: &str = "mov.u32 a, %tid.x; mul.wide.u32 p, a, 32;\nld.global.f32 b, [p];";

    #[test]
    fn a_field_of_a_struct_is_told_from_a_column() {
        expect![[r#"
            line 3, Predicted, no saving
            This load asks for 8× the sectors that it uses.
            Lanes are 32 bytes apart and use 4 each. Keep each field in an array of its own, or let neighbouring lanes take neighbouring elements. If a lane uses all 32, and they are aligned, it can also move them as float4 or int4.
        "#]].assert_eq(&shown(find(&bare(FIELD_READ))));
        expect![[r#"
            line 3, Predicted, no saving
            This load asks for 8× the sectors that it uses.
            Let threadIdx.x run along the array's contiguous dimension. Where another access needs the other order, as in a transpose, pass the data through a tile in shared memory.
        "#]].assert_eq(&shown(find(&bare(&FIELD_READ.replace("a, 32", "a, 4096")))));
    }

    #[test]
    fn a_narrow_block_is_told_to_grow_wider() {
        let narrow = "mov.u32 t, %tid.x; and.b32 x, t, 3; shr.u32 y, t, 2; mad.lo.u32 i, y, 1024, x;\n\
                      mul.wide.u32 p, i, 4; ld.global.f32 b, [p];";
        expect![[r#"
            line 3, Predicted, no saving
            This load asks for 2× the sectors that it uses.
            Neighbouring lanes take neighbouring elements, but only a few in each row. Let a warp take longer pieces of fewer rows, as in a block that is wider in x.
        "#]].assert_eq(&shown(find(&bare(narrow))));
    }

    #[test]
    fn only_whole_vectors_are_proposed() {
        assert_eq!(
            [vector_for(8, 4), vector_for(48, 8)],
            [Some("a float2 or an int2"), Some("float4 or int4")]
        );
        assert_eq!([vector_for(28, 4), vector_for(32, 16)], [None; 2]);
    }

    #[test]
    fn the_cure_saves_nothing_where_dram_moves_only_what_is_needed() {
        let saving = |dram_sectors: u64| {
            let mut case = bare(FIELD_READ)
                .sampled()
                .busy(&[("lts__", 40.0), ("dram", 90.0)]);
            case.sites[2].waste(Fault::Uncoalesced, 400, 8);
            case.kernel.facts.dram_bytes = Some(32 * dram_sectors);
            find(&case)[0].saving
        };
        assert_eq!([saving(400), saving(3200)], [Some(0.0), Some(0.875)]);
    }
}
