//! A piece of a document that ends between statements. Its offsets are its own, so an edit
//! elsewhere keeps it.

use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use super::declarations::{DeclaredNames, ExternalUses};
use super::scanned::Scanned;
use super::syntax::{Parsed, SyntaxError};

#[derive(Default)]
pub struct Chunk {
    pub scanned: Scanned,
    /// Weak, because the syntax of a whole file takes many times its text.
    pub parsed: Mutex<Weak<Parsed>>,
    pub errors: OnceLock<Vec<SyntaxError>>,
    pub declared: OnceLock<DeclaredNames>,
    pub external_uses: Mutex<Option<Arc<ExternalUses>>>,
}
