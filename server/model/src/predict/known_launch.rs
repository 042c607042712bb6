//! What is known of a launch before it runs.

use std::collections::BTreeMap;

/// What is known of a launch, or assumed.
#[derive(Debug, Clone, Default, PartialEq, Hash)]
pub struct KnownLaunch {
    pub block: Option<[u32; 3]>,
    pub grid: Option<[u64; 3]>,
    /// By the index of the parameter.
    pub arguments: BTreeMap<usize, i64>,
    pub fields: crate::launch::Fields,
    /// A simulator runs the PTX as it is written, with nothing merged.
    pub is_simulated: bool,
    /// The bytes of the shared access that a local ptxas made of a statement, by the statement's
    /// number.
    pub built_widths: BTreeMap<u32, u32>,
}
