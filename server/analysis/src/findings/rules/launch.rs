//! A launch that the GPU refuses runs nothing, so nothing else about the kernel matters until it is
//! mended.

use crate::findings::case::Case;
use crate::findings::finding::{Basis, Evidence, Finding, Remedy};

pub fn find(case: &Case) -> Option<Finding> {
    let evidence = Evidence::Refused(case.kernel.refusal.clone()?);
    Some(case.finding(Basis::Compiler, evidence, Remedy::MendLaunch))
}
