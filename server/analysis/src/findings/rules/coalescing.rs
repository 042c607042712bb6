//! A warp whose lanes are far apart in global memory asks for more 32-byte sectors than it uses.
//!
//! The cure takes the excess sectors off L1, and off L2 and DRAM as far as they got there.

use model::counts::SECTOR_BYTES;

use super::traffic::{self, Excess};
use crate::findings::case::Case;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::grade::Fault;
use crate::findings::site::Site;

/// Lanes that are closer than this read fields of neighbouring structs. Those further apart read a
/// column.
const LARGEST_STRUCT_BYTES: u64 = 64;

pub fn find(case: &Case) -> Vec<Finding> {
    let weight = |site: &Site| {
        site.finding(Fault::Uncoalesced)
            .map(|_| traffic::excess(site.counts.global))
    };
    let faults = join_fields(case.faults(|site| weight(site).filter(|_| !site.is_atomic())));
    let mut waste = Excess::new(case, &faults, |site| site.counts.global);
    waste.saving =
        traffic::saving_of_sectors(case, waste.excess, waste.all.saturating_sub(waste.excess));

    let item = |sites: &Vec<&Site>| {
        let grade = sites[0].finding(Fault::Uncoalesced)?;
        let evidence = Evidence::Uncoalesced(waste.evidence(sites, grade));
        let finding = case.finding_at(sites, evidence, remedy(case, sites[0], grade.size));
        waste.weigh(case, sites, grade, finding)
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

fn remedy(case: &Case, site: &Site, factor: f64) -> Remedy {
    let Some(bytes) = site.bytes else {
        return Remedy::FollowContiguousDimension;
    };
    if let Some(stride) = struct_bytes(site) {
        return Remedy::SplitFields {
            stride,
            bytes,
            vector_bytes: vector_for(stride, bytes),
        };
    }
    let share_sectors = factor * f64::from(bytes) < 0.75 * SECTOR_BYTES;
    match site.lane_stride() {
        Some(stride) if stride == u64::from(bytes) => Remedy::WidenBlock,
        _ if walks_a_row(case, site) => Remedy::WarpForEachRow,
        None if share_sectors => Remedy::UseWholeSectors,
        _ => Remedy::FollowContiguousDimension,
    }
}

/// Each thread of a flat launch loops along a row of its own, and so uses its sectors whole in the
/// end.
fn walks_a_row(case: &Case, site: &Site) -> bool {
    let (Some(baseline), Some(&id)) = (&case.baseline, site.instructions.first()) else {
        return false;
    };
    let launch = &baseline.model.launch;
    // Only some accesses show it: a store, or the first load of a sector, finds nothing cached.
    let returns = baseline.ids(|_| true).into_iter().any(|id| {
        let own = baseline.counts(id);
        own.sectors > own.ideal_sectors
            && own
                .locality
                .as_ref()
                .is_some_and(|it| it.fresh < 0.5 * own.sectors)
    });
    let rounds = baseline.executions(&site.instructions) / baseline.warps();
    launch.block[1] == 1
        && launch.grid[1] == 1
        && baseline.loop_of(id).is_some()
        && (returns || baseline.is_measured() && rounds >= 8.0)
}

/// The width that moves a lane's `stride` bytes in fewer accesses.
fn vector_for(stride: u64, bytes: u32) -> Option<u32> {
    match stride {
        8 => Some(8),
        _ if stride.is_multiple_of(16) && bytes < 16 => Some(16),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{bare, shown};

    const FIELD_READ: &str = "mov.u32 a, %tid.x; mul.wide.u32 p, a, 32;\nld.global.f32 b, [p];";

    #[test]
    fn a_field_of_a_struct_is_told_from_a_column() {
        expect![[r#"
            line 3, Predicted, no saving
            Uncoalesced(Waste { access: Some(Load), other_lines: 0, grade: Grade { fault: Uncoalesced, size: 8.0, is_predicted: true, is_upper_bound: false }, share: 0.0 })
            SplitFields { stride: 32, bytes: 4, vector_bytes: Some(16) }
        "#]].assert_eq(&shown(find(&bare(FIELD_READ))));
        expect![[r#"
            line 3, Predicted, no saving
            Uncoalesced(Waste { access: Some(Load), other_lines: 0, grade: Grade { fault: Uncoalesced, size: 8.0, is_predicted: true, is_upper_bound: false }, share: 0.0 })
            FollowContiguousDimension
        "#]].assert_eq(&shown(find(&bare(&FIELD_READ.replace("a, 32", "a, 4096")))));
    }

    #[test]
    fn a_narrow_block_is_told_to_grow_wider() {
        let narrow = "mov.u32 t, %tid.x; and.b32 x, t, 3; shr.u32 y, t, 2; mad.lo.u32 i, y, 1024, x;\n\
                      mul.wide.u32 p, i, 4; ld.global.f32 b, [p];";
        expect![[r#"
            line 3, Predicted, no saving
            Uncoalesced(Waste { access: Some(Load), other_lines: 0, grade: Grade { fault: Uncoalesced, size: 2.0, is_predicted: true, is_upper_bound: false }, share: 0.0 })
            WidenBlock
        "#]].assert_eq(&shown(find(&bare(narrow))));
    }

    #[test]
    fn only_whole_vectors_are_proposed() {
        assert_eq!([vector_for(8, 4), vector_for(48, 8)], [Some(8), Some(16)]);
        assert_eq!([vector_for(28, 4), vector_for(32, 16)], [None; 2]);
    }

    #[test]
    fn the_cure_saves_nothing_where_dram_moves_only_what_is_needed() {
        let saving = |dram_sectors: u64| {
            let mut case = bare(FIELD_READ)
                .sampled()
                .busy(&[("lts__", 40.0), ("dram", 90.0)]);
            case.sites[2].waste(Fault::Uncoalesced, 400, 8);
            case.kernel.facts.counters.dram_bytes = Some(32 * dram_sectors);
            find(&case)[0].saving
        };
        assert_eq!([saving(400), saving(3200)], [Some(0.0), Some(0.875)]);
    }
}
