//! A matrix product on the ordinary pipes, on a GPU whose tensor cores are several times faster at
//! its type.
//!
//! The cure runs the products at their rate. Its fragments also halve the loads.

use model::code::{Class, Pipe, Space};
use model::gpu::Generation;

use crate::findings::case::Case;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::trial::touches;

/// Of all instructions. Only a product in register tiles has so many.
const MIN_SHARE: f64 = 0.6;
const MIN_SPEED_UP: f64 = 3.0;
/// Earlier tensor cores take only half precision.
const FIRST_WITH_TF32: u32 = 80;

pub fn find(case: &Case) -> Option<Finding> {
    let baseline = case
        .baseline
        .as_ref()
        .filter(|it| !it.uses_tensor_cores())?;
    let gpu = &baseline.model.gpu;
    let generation = Generation::of(gpu.arch)?;
    let products = |pipe| baseline.ids(|it| it.class == Class::Arithmetic(pipe) && it.flops >= 2);
    let is_half =
        baseline.executions(&products(Pipe::Fp16)) > baseline.executions(&products(Pipe::Fp32));
    let (products, speed_up) = if is_half {
        (
            products(Pipe::Fp16),
            generation.tensor_flops / (4.0 * generation.fp16_lanes),
        )
    } else {
        (
            products(Pipe::Fp32),
            generation.tensor_flops / 2.0 / (2.0 * generation.fp32_lanes),
        )
    };
    let tiles = baseline.ids(|it| touches(it, Space::Shared));
    let is_product = !tiles.is_empty()
        && baseline.executions(&products) >= MIN_SHARE * baseline.timing.instructions;
    if !is_product || speed_up < MIN_SPEED_UP || !is_half && gpu.arch.number < FIRST_WITH_TF32 {
        return None;
    }
    let saving = baseline.saving(|trial| {
        trial.scale(&products, 1.0 / speed_up);
        trial.scale(&tiles, 0.5);
        trial.scale(&baseline.overhead(), 0.5);
    });
    case.if_it_pays(
        &products,
        saving,
        Evidence::PlainProduct { speed_up },
        Remedy::UseTensorCores { is_half },
    )
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::findings::fixture::{launched_on, shown};

    #[test]
    fn it_pays_where_tensor_cores_are_faster_at_floats() {
        let body = format!(
            "mov.u32 %r1, 0;
            again: ld.shared.f32 %f1, [%own];
            {} add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 512; @%p1 bra again;
            st.global.f32 [%to], %f3;",
            "fma.rn.f32 %f3, %f1, %f1, %f2;".repeat(32)
        );
        let on = |gpu| find(&launched_on(gpu, &body, 4096, [256, 1, 1]));
        expect![[r#"
            line 4, Predicted, saves 87%
            PlainProduct { speed_up: 8.0 }
            UseTensorCores { is_half: false }
        "#]]
        .assert_eq(&shown(on("a100")));
        assert!(on("rtx-3080").is_none());
    }
}
