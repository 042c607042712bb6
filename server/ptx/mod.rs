//! PTX text: its statements, functions, scopes and instruction set. Offsets are bytes.

mod characters;
mod chunk;
mod declarations;
mod document;
pub mod isa;
mod items;
mod libraries;
mod line;
mod lower;
mod mnemonic;
pub mod names;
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
pub use libraries::{is_inlined_library, lacks_caller, own_frame};
pub use line::Line;
pub use lower::integer_literal;
pub use mnemonic::{Mnemonic, Space, type_bytes};
pub use parse::forget_unused_syntax;
pub use scanned::StatementKind;
pub use scopes::{Binding, Scopes};
pub use source_file::{SourceChain, SourceFile, file_name, is_named, parse_file_directive};
pub use symbols::{Fault, FaultKind, Resolver, Symbol};
pub use syntax::SyntaxError;
pub use words::{Phrase, Role, Word};
