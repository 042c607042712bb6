//! PTX text: its statements, functions, scopes and instruction set. Offsets are bytes.

mod chunk;
mod document;
pub mod isa;
mod libraries;
mod line;
mod lower;
mod mnemonic;
pub mod names;
mod outline;
mod parse;
mod scan;
mod scopes;
mod shapes;
mod source_map;
mod symbols;
pub mod syntax;
mod words;

pub use chunk::StatementKind;
pub use document::{Document, Statement};
pub use libraries::{is_inlined_library, lacks_caller, own_frame};
pub use line::Line;
pub use lower::integer_literal;
pub use mnemonic::{Mnemonic, Space, type_bytes};
pub use outline::{Function, ModuleHeader};
pub use parse::{SyntaxError, forget_unused_syntax};
pub use scopes::{Binding, Scopes};
pub use source_map::{SourceChain, SourceFile, file_name, is_named, parse_file_directive};
pub use symbols::{Fault, FaultKind, Resolver, Symbol};
pub use words::{Phrase, Role, SymbolKind, Word};
