//! Lanes of a warp that touch different words of one bank of shared memory take turns.
//!
//! Each turn is a cycle of the L1 data pipe, so the cure takes the excess passes off that pipe.

use profiles::Pipe;

use super::traffic::{self, Excess};
use crate::findings::case::Case;
use crate::findings::finding::Spacing;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::grade::Fault;
use crate::findings::padding;
use crate::findings::relief::{self, part_left};
use crate::findings::site::Site;
use crate::findings::spacing::{self, ROW_OF_BANKS_BYTES};

pub fn find(case: &Case) -> Vec<Finding> {
    let weight = |site: &Site| {
        site.finding(Fault::BankConflict)
            .map(|_| traffic::excess(site.counts.shared))
    };
    let faults = case.faults(|site| weight(site).filter(|_| !site.is_atomic()));
    let mut waste = Excess::new(case, &faults, |site| site.counts.shared);
    let left = part_left(
        waste.excess,
        case.kernel
            .facts
            .counters
            .l1_wavefronts
            .unwrap_or(0)
            .max(waste.all),
    );
    waste.saving = relief::of_relief(case, |load| {
        if load.pipe == Pipe::L1Wavefronts {
            left
        } else {
            1.0
        }
    });

    let item = |sites: &Vec<&Site>| {
        let grade = sites[0].finding(Fault::BankConflict)?;
        let spacing = spacing_of(sites, grade.size);
        let evidence = Evidence::BankConflict(waste.evidence(sites, grade), spacing);
        let finding = case.finding_at(sites, evidence, remedy(case, sites, spacing));
        waste.weigh(case, sites, grade, finding)
    };
    faults.iter().filter_map(item).collect()
}

fn spacing_of(sites: &[&Site], ways: f64) -> Spacing {
    let site = sites[0];
    let width = u64::from(site.bytes.unwrap_or(4).max(4));
    let tile = site.pattern.as_deref().and_then(spacing::tile_rows);
    match (tile, site.lane_stride()) {
        _ if stride_keeps_doubling(sites) => Spacing::Doubling,
        (Some(tile), _) if !site.moves_rows => Spacing::Tile(tile.distance),
        (_, Some(stride)) if site.moves_rows && stride % (2 * width) == 0 => Spacing::Rows(stride),
        (_, Some(stride)) if stride % ROW_OF_BANKS_BYTES == 0 => Spacing::Column(stride),
        (_, Some(stride)) if ways_of_stride(stride, width) == ways.round() as u64 => {
            Spacing::Strided(stride)
        }
        _ => Spacing::Unknown,
    }
}

fn remedy(case: &Case, sites: &[&Site], spacing: Spacing) -> Remedy {
    let best = |distance| padding::best(case, sites, distance);
    let clean = |distance| best(distance).filter(|padding| padding.conflict_left.is_none());
    let tile = sites[0].pattern.as_deref().and_then(spacing::tile_rows);
    match spacing {
        Spacing::Unknown => Remedy::PadOrSwizzle {
            alignment: padding::alignment(case, sites[0]),
        },
        Spacing::Doubling => Remedy::AddressSequentially,
        Spacing::Strided(stride) => Remedy::TakeNeighbours(clean(stride)),
        Spacing::Tile(distance) if tile.is_some_and(|tile| tile.runs_along_rows) => {
            Remedy::TakeOneRow(clean(distance))
        }
        Spacing::Tile(distance) | Spacing::Rows(distance) | Spacing::Column(distance) => {
            best(distance).map_or(Remedy::Swizzle, Remedy::PadRows)
        }
    }
}

/// At least twice, as in the rounds of a tree, where no one padding of a stride helps.
fn stride_keeps_doubling(sites: &[&Site]) -> bool {
    let gaps = sites.iter().fold(0, |all, site| all | site.lane_gaps);
    gaps & (gaps >> 1) & (gaps >> 2) != 0
}

/// The conflict that lanes this far apart have. Another one has another cause, such as a second row
/// in the warp.
fn ways_of_stride(stride: u64, width: u64) -> u64 {
    (1 << stride.trailing_zeros()) / width
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{bare, shown, with_header};

    const COLUMN_READ: &str = "mov.u32 a, %tid.x; shl.b32 a, a, 7;\n.loc 1 7 1\nld.shared.f32 b, [a];\nld.shared.f32 c, [a+4];";

    #[test]
    fn an_unrolled_conflict_is_one_item_with_its_padding() {
        expect![[r#"
            line 4, Predicted, no saving
            BankConflict(Waste { access: Some(Load), other_lines: 0, grade: Grade { fault: BankConflict, size: 16.0, is_predicted: true, is_upper_bound: false }, share: 0.0 }, Column(128))
            PadRows(Padding { row_bytes: 128, bytes: 8, conflict_left: None })
        "#]]
        .assert_eq(&shown(find(&bare(COLUMN_READ))));
    }

    #[test]
    fn the_rounds_of_a_tree_are_named_by_their_worst_and_get_a_cure_of_their_own() {
        let rounds = [3, 4, 5]
            .map(|shift| format!("shl.b32 a, t, {shift}; ld.shared.f32 b, [a];\n"))
            .concat();
        expect![[r#"
            line 6, Predicted, no saving
            BankConflict(Waste { access: Some(Load), other_lines: 0, grade: Grade { fault: BankConflict, size: 8.0, is_predicted: true, is_upper_bound: false }, share: 0.0 }, Doubling)
            AddressSequentially
        "#]]
        .assert_eq(&shown(find(&bare(&format!("mov.u32 t, %tid.x;\n.loc 1 7 1\n{rounds}")))));
    }

    #[test]
    fn a_tree_that_is_not_unrolled_gets_the_same_cure() {
        let tree = "mov.u32 t, %tid.x; mov.u32 d, 8;\nagain: mul.lo.u32 a, t, d; ld.shared.f32 b, [a];\n\
                    shl.b32 d, d, 1; setp.lt.u32 p, d, 64; @p bra again;";
        assert_eq!(find(&bare(tree))[0].remedy, Remedy::AddressSequentially);
    }

    /// In a block that is `width` threads wide, with these bytes for a step in x and in y.
    fn tile_read(width: u32, x_step: i64, y_step: i64) -> Case {
        let shift = width.ilog2();
        let mask = width - 1;
        bare(&format!(
            "mov.u32 t, %tid.x; shr.u32 y, t, {shift}; and.b32 x, t, {mask}; mul.lo.u32 x, x, {x_step};\n\
             mad.lo.u32 a, y, {y_step}, x; ld.shared.f32 b, [a];"
        ))
    }

    #[test]
    fn a_warp_over_several_rows_gets_the_padding_that_fits_it() {
        expect![[r#"
            line 3, Predicted, no saving
            BankConflict(Waste { access: Some(Load), other_lines: 0, grade: Grade { fault: BankConflict, size: 2.0, is_predicted: true, is_upper_bound: false }, share: 0.0 }, Tile(72))
            TakeOneRow(Some(Padding { row_bytes: 72, bytes: 120, conflict_left: None }))
            line 3, Predicted, no saving
            BankConflict(Waste { access: Some(Load), other_lines: 0, grade: Grade { fault: BankConflict, size: 8.0, is_predicted: true, is_upper_bound: false }, share: 0.0 }, Tile(64))
            PadRows(Padding { row_bytes: 64, bytes: 8, conflict_left: None })
        "#]]
        .assert_eq(&[tile_read(16, 4, 72), tile_read(16, 64, 4)].map(|case| shown(find(&case))).concat());
    }

    #[test]
    fn the_padding_of_a_tile_ends_its_conflict() {
        for (width, distance) in [
            (16, 68),
            (16, 128),
            (16, 260),
            (8, 36),
            (8, 64),
            (4, 128),
            (2, 2048),
        ] {
            for runs_along_rows in [true, false] {
                let read = |far| {
                    if runs_along_rows {
                        tile_read(width, 4, far)
                    } else {
                        tile_read(width, far, 4)
                    }
                };
                let case = read(distance);
                let site = case
                    .sites
                    .iter()
                    .find(|site| site.pattern.is_some())
                    .unwrap();
                let padding = padding::best(&case, &[site], distance as u64).unwrap();
                assert_eq!(
                    shown(find(&read(distance + padding.bytes as i64))),
                    "",
                    "{padding:?}"
                );
            }
        }
    }

    /// Four lines store a column of `s[16][128]`, whose rows are read back as `float4`.
    const TRANSPOSING_STORE: &str = ".shared .align 16 .b8 s[8192]; mov.u32 b, s; mov.u32 t, %tid.x;\n\
        and.b32 x, t, 3; shr.u32 y, t, 2; mad.lo.u32 a, x, 2048, b; mad.lo.u32 c, y, 4, a;\n\
        .loc 1 9 1\nst.shared.f32 [c], v;\n.loc 1 10 1\nst.shared.f32 [c+512], v;\n\
        .loc 1 12 1\nst.shared.f32 [c+1024], v;\n.loc 1 14 1\nst.shared.f32 [c+1536], v;\n\
        .loc 1 16 1\nmad.lo.u32 r, t, 16, b; ld.shared.v4.f32 {e, f, g, h}, [r];";

    #[test]
    fn lines_that_use_an_array_alike_are_one_item_whose_padding_keeps_other_accesses_aligned() {
        expect![[r#"
            line 5, Predicted, no saving
            BankConflict(Waste { access: Some(Store), other_lines: 3, grade: Grade { fault: BankConflict, size: 4.0, is_predicted: true, is_upper_bound: false }, share: 0.0 }, Tile(2048))
            PadRows(Padding { row_bytes: 512, bytes: 16, conflict_left: Some(2.0) })
        "#]].assert_eq(&shown(find(&with_header(".reqntid 32", TRANSPOSING_STORE))));
    }

    #[test]
    fn a_wide_access_of_another_array_does_not_decide_the_padding() {
        let arrays = ".shared .align 16 .b8 s[4096]; .shared .align 16 .b8 w[512]; mov.u32 t, %tid.x;\n\
            mov.u32 b, s; mad.lo.u32 a, t, 128, b; ld.shared.f32 v, [a];\n\
            mov.u32 c, w; mad.lo.u32 r, t, 16, c; ld.shared.v4.f32 {e, f, g, h}, [r];";
        let remedy = find(&with_header(".reqntid 32", arrays)).remove(0).remedy;
        assert!(matches!(remedy, Remedy::PadRows(padding) if padding.bytes == 4));
    }

    #[test]
    fn accesses_that_ptxas_merges_are_padded_by_their_joint_width() {
        let loads = [0, 4, 8, 12]
            .map(|offset| format!("ld.shared.f32 f{offset}, [a+{offset}];\n"))
            .concat();
        let address = ".shared .align 16 .b8 s[32768]; mov.u32 b, s; mov.u32 t, %tid.x; mad.lo.u32 a, t, 32, b;";
        expect![[r#"
            line 3, Predicted, no saving
            BankConflict(Waste { access: Some(Load), other_lines: 0, grade: Grade { fault: BankConflict, size: 2.0, is_predicted: true, is_upper_bound: false }, share: 0.0 }, Strided(32))
            TakeNeighbours(Some(Padding { row_bytes: 32, bytes: 16, conflict_left: None }))
        "#]]
        .assert_eq(&shown(find(&bare(&format!("{address}\n{loads}")))));
    }

    #[test]
    fn a_measured_one_saves_until_dram_is_the_limit() {
        let mut case = bare(COLUMN_READ)
            .sampled()
            .busy(&[("l1tex__data_pipe_lsu_wavefronts", 90.0), ("dram", 63.0)]);
        case.sites[3].waste(Fault::BankConflict, 100, 32);
        expect![[r#"
            line 5, Measured, saves 30%
            BankConflict(Waste { access: Some(Load), other_lines: 0, grade: Grade { fault: BankConflict, size: 32.0, is_predicted: false, is_upper_bound: false }, share: 0.96 }, Column(128))
            PadRows(Padding { row_bytes: 128, bytes: 8, conflict_left: None })
        "#]]
        .assert_eq(&shown(find(&case)));
    }
}
