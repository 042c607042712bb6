//! PTX text: its statements, functions, scopes and instruction set. Offsets are bytes.
//!
//! It must not know profiles.

mod characters;
mod chunk;
mod declarations;
mod document;
pub mod isa;
mod items;
mod lower;
mod mnemonic;
mod outline;
mod parse;
mod scan;
mod scanned;
mod scopes;
mod shapes;
mod source_file;
mod source_map;
mod symbols;
pub mod syntax;
mod words;

pub use declarations::SymbolKind;
pub use document::{Document, Statement};
pub use items::{Function, ModuleHeader};
pub use lower::integer_literal;
pub use mnemonic::{Mnemonic, Space, type_bytes};
pub use parse::forget_unused_syntax;
pub use scanned::StatementKind;
pub use scopes::{Binding, Scopes};
pub use source_file::parse_file_directive;
pub use symbols::{Fault, FaultKind, Resolver, Symbol};
pub use syntax::SyntaxError;
pub use words::{Phrase, Role, Word};
