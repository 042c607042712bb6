//! A kernel that takes the address of a struct among its parameters gives each thread its own copy,
//! on the stack.
//!
//! The cure ends those stores.

use model::code::{Space, Transfer};

use crate::findings::case::Case;
use crate::findings::finding::{Evidence, Finding, Remedy};
use crate::findings::trial::{accesses, touches};

/// A smaller one is a few stores.
const MIN_BYTES: u32 = 64;

pub fn find(case: &Case) -> Option<Finding> {
    let baseline = case.baseline.as_ref()?;
    let bytes = baseline
        .code()
        .parameters
        .iter()
        .map(|it| it.bytes)
        .max()
        .filter(|&it| it >= MIN_BYTES)?;
    let resources = &case.kernel.facts.resources;
    let stores = baseline.ids(|it| accesses(it, Space::Local, Transfer::Store));
    let stored = baseline.sum(&stores, |it| it.bytes) / (32.0 * baseline.warps());
    let is_copy = (0.75..1.25).contains(&(stored / f64::from(bytes)));
    if !is_copy || resources.spill_store_bytes > Some(0) {
        return None;
    }
    let saving =
        baseline.saving(|trial| trial.remove(&baseline.ids(|it| touches(it, Space::Local))));
    case.if_it_pays(
        &stores,
        saving,
        Evidence::CopiedParameter { bytes },
        Remedy::KeepParameterConstant,
    )
}
