//! Places and functions in a cubin's code.

use std::sync::Arc;

/// Names an instruction of a cubin, in which every function has a section of its own that starts at
/// 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CodeAddress(pub(super) u64);

#[derive(Debug)]
pub struct Function {
    pub name: Arc<str>,
    /// Its index in the symbol table.
    pub symbol: u32,
    pub is_kernel: bool,
    pub place: CodeAddress,
    pub size: u64,
    /// Where it ran, in a cubin that was stored already relocated, as up to 2022.1.
    pub address: Option<u64>,
}

/// Earlier GPUs have another encoding.
pub(super) const FIRST_DECODED_SM: u32 = 70;

impl CodeAddress {
    /// For counts that lie in no function of the cubin. Section 0 holds no code.
    pub const UNKNOWN: Self = Self(0);

    pub(super) fn new(section: u32, offset: u32) -> Self {
        Self(u64::from(section) << 32 | u64::from(offset))
    }

    pub fn section(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// In bytes, as nvdisasm shows it.
    pub fn offset(self) -> u32 {
        self.0 as u32
    }

    /// `None` if that leaves the section.
    pub fn plus(self, bytes: i64) -> Option<Self> {
        Some(Self::new(
            self.section(),
            i64::from(self.offset())
                .checked_add(bytes)?
                .try_into()
                .ok()?,
        ))
    }
}

impl Function {
    pub fn contains(&self, place: CodeAddress) -> bool {
        place.section() == self.place.section() && place.0.wrapping_sub(self.place.0) < self.size
    }

    /// A callee inside a kernel is named `$kernel$callee`.
    pub fn own_name(&self) -> &str {
        self.name.rsplit('$').next().unwrap_or_default()
    }
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
