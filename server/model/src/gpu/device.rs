//! One model of GPU.

use std::borrow::Cow;

use base::Arch;

#[derive(Debug, Clone, PartialEq)]
pub struct Gpu {
    /// For one that is not in the table, the text that describes it.
    pub name: Cow<'static, str>,
    pub arch: Arch,
    pub sms: u32,
    /// Of the SMs. The table has the boost clock.
    pub mhz: u32,
    /// The peak of DRAM.
    pub gbps: u32,
    pub l2_bytes: u64,
}
