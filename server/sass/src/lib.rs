//! Machine code: cubins, the files that hold them, their line tables, and their instructions.
//!
//! It must not know profiles or PTX. It runs no program: the caller brings nvdisasm's text.

pub mod cubin;
pub mod images;
mod operand;
mod text;

pub use operand::{Address, File, Operand, Register, Term, Value};
pub use text::{Instruction, Schedule};
