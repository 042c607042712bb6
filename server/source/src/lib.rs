//! What the text of a CUDA or Python file says about its kernels. Nothing here reads the disk or
//! runs a compiler.
//!
//! It must not know PTX.

mod comments;
mod compiler_error;
pub mod cuda;
mod definition;
mod line_map;
pub mod python;
mod tree;

pub use comments::has_same_code;
pub use compiler_error::CompilerError;
pub use definition::Definition;
pub use line_map::LineMap;
pub use tree::MAX_PARSED_BYTES;
