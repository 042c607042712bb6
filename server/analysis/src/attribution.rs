//! A record that is about a kernel, and where it is from.

use std::path::Path;
use std::sync::Arc;

use profiles::{Format, KernelRecord};

/// What one profile says about a kernel, for one architecture.
#[derive(Debug, Clone, PartialEq)]
pub struct Attribution {
    pub path: Arc<Path>,
    pub format: Format,
    pub is_simulated: bool,
    pub record: Arc<KernelRecord>,
    /// The entries that the printed name fits. Above 1, the figures are not this entry's own.
    pub entries: usize,
    pub doubt: Option<Doubt>,
}

/// Why a record may be of another build.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Doubt {
    /// It was recorded before the PTX file was last written.
    Older,
    /// The kernel has changed since.
    Changed,
}

impl Attribution {
    /// For a record that can be of no other kernel or build.
    pub fn certain(path: &Path, format: Format, record: KernelRecord) -> Self {
        Self {
            path: path.into(),
            format,
            is_simulated: false,
            record: Arc::new(record),
            entries: 1,
            doubt: None,
        }
    }
}
