//! A document's functions and modules, as data.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use base::{Arch, SourceFile};
use rustc_hash::FxHashMap;

/// An `.entry` or `.func`.
#[derive(Debug, Clone, PartialEq)]
pub struct Function {
    pub name: Arc<str>,
    pub name_range: Range<usize>,
    pub is_entry: bool,
    /// From the header to the closing brace; the header alone for a prototype.
    pub statements: Range<usize>,
    /// False while the closing brace is missing. The function then ends before the next one.
    pub is_closed: bool,
}

/// A cuobjdump dump holds several modules, each from a `.version` on. A fragment is one module with
/// no version.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ModuleHeader {
    pub statements: Range<usize>,
    pub version: Option<String>,
    pub target: Option<Arch>,
    /// Built with `-G`.
    pub is_debug: bool,
    pub files: FxHashMap<u32, Arc<SourceFile>>,
}

/// Built when first asked for, so that an edit does not pay for them.
#[derive(Default)]
pub struct Outline {
    pub functions: OnceLock<Vec<Function>>,
    pub by_name: OnceLock<FxHashMap<Arc<str>, Vec<u32>>>,
    pub searches: AtomicUsize,
    pub modules: OnceLock<Vec<ModuleHeader>>,
}
