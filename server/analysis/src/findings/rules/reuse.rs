//! A kernel that loads a word or more for each multiplication spends its time in L1, however well
//! it coalesces. With a square of results in each thread, every word that it loads serves a whole
//! row or column of them.
//!
//! The first step is tiles in shared memory. Each further one doubles the side of that square,
//! which halves the loads and the work around them.

use model::code::{Class, Pipe, Space, Transfer};
use rustc_hash::FxHashSet;

use crate::findings::case::Case;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::trial::{accesses, touches};

/// A square of 8 by 8 loads a quarter of a word for each, and registers hold no larger one.
const MIN_WORDS_PER_OPERATION: f64 = 0.35;
/// How often the average byte is loaded. A stencil's few neighbours come from L1 at little cost.
const MIN_TIMES: f64 = 8.0;
const MIN_OPERATIONS_PER_THREAD: f64 = 16.0;

const TILE_SIDE: u32 = 32;
/// From a tile, the operand that a warp shares is loaded four words at a time, and each thread
/// loads and stores one word of each tile.
const LOADS_LEFT_BY_TILES: f64 = (1.0 + 0.25 + 4.0 / TILE_SIDE as f64) / 2.0;

pub fn find(case: &Case) -> Option<Finding> {
    let baseline = case
        .baseline
        .as_ref()
        .filter(|it| !it.uses_tensor_cores())?;
    let mut global = baseline.ids(|it| accesses(it, Space::Global, Transfer::Load));
    let tables = case.sites.iter().filter(|site| site.is_libdevice);
    let tables: FxHashSet<_> = tables.flat_map(|site| &site.instructions).collect();
    global.retain(|id| !tables.contains(id));
    let shared = baseline.ids(|it| accesses(it, Space::Shared, Transfer::Load));
    let bytes = |ids: &[_]| baseline.sum(ids, |counts| counts.bytes);
    let lanes = |ids: &[_]| baseline.sum(ids, |counts| counts.lanes);
    let products = lanes(&baseline.ids(|it| it.flops >= 2));
    let in_doubles =
        lanes(&baseline.ids(|it| it.flops >= 2 && it.class == Class::Arithmetic(Pipe::Fp64)));
    let word_bytes = if in_doubles > products / 2.0 {
        8.0
    } else {
        4.0
    };

    let loaded = bytes(&global) + bytes(&shared);
    let words_per_operation = loaded / word_bytes / products.max(1.0);
    let times = loaded / baseline.timing.dram_bytes.max(1.0);
    let is_heavy = products >= MIN_OPERATIONS_PER_THREAD * 32.0 * baseline.warps();
    if !is_heavy || words_per_operation < MIN_WORDS_PER_OPERATION || times < MIN_TIMES {
        return None;
    }
    let needs_tile = bytes(&global) > bytes(&shared);
    let side = ((4.0 / words_per_operation).round() as u32)
        .next_power_of_two()
        .clamp(2, 8);
    let saving = baseline.saving(|trial| {
        trial.scale(&baseline.overhead(), 0.5);
        if needs_tile {
            trial.scale(&global, LOADS_LEFT_BY_TILES);
            return;
        }
        trial.scale(&baseline.ids(|it| touches(it, Space::Shared)), 0.5);
        trial.scale(&global, 0.5);
        // A quarter of the threads hold four times the results.
        trial.scale_grid(0.25);
        let resources = &mut trial.code.to_mut().resources;
        resources.registers = resources
            .registers
            .map(|now| now + side * side * 3 / 4 + side);
    });
    let remedy = if needs_tile {
        Remedy::TileInSharedMemory { side: TILE_SIDE }
    } else {
        Remedy::TileInRegisters { side }
    };
    let evidence = Evidence::Reloaded {
        times,
        words_per_operation,
    };
    let loads = if needs_tile { global } else { shared };
    case.if_it_pays(&loads, saving, evidence, remedy)
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{launched, shown};

    /// One result for each thread, over 1,024 rounds, with this many products for two loads.
    fn product(products: usize) -> Case {
        let body = format!(
            "mul.wide.u32 %rd1, %ctaid.x, 4096; add.u64 %rd1, %in, %rd1;
            mul.wide.u32 %rd2, %tid.x, 4; add.u64 %rd2, %out, %rd2; mov.u32 %r1, 0;
            again: ld.global.f32 %f1, [%rd1];
            ld.global.f32 %f2, [%rd2];
            {}
            add.u64 %rd1, %rd1, 4; add.u64 %rd2, %rd2, 1024; add.u32 %r1, %r1, 1;
            setp.lt.u32 %p1, %r1, 1024; @%p1 bra again; st.global.f32 [%to], %f3;",
            "fma.rn.f32 %f3, %f1, %f2, %f3;".repeat(products)
        );
        launched(&body, 4096, [256, 1, 1])
    }

    #[test]
    fn two_loads_for_each_product_lack_reuse_and_a_register_tile_does_not() {
        expect![[r#"
            line 5, Predicted, saves 32%
            Reloaded { times: 442.81, words_per_operation: 2.0 }
            TileInSharedMemory { side: 32 }
        "#]]
        .assert_eq(&shown(find(&product(1))));
        assert!(find(&product(8)).is_none());
    }
}
