//! The variables that a kernel names, and where they lie.

use std::sync::Arc;

use parking_lot::Mutex;
use ptx::syntax::{self, Syntax};
use ptx::{Document, Resolver, SymbolKind, type_bytes};
use rustc_hash::FxHashMap;

use super::number::Base;

/// The widest access, in bytes. Where a shared variable starts matters up to this.
const WIDEST_ACCESS: u64 = 16;
/// Beyond the size of shared memory. Moving all lanes alike changes no conflict, and code that
/// swizzles whole addresses has rounded them up, so a shared variable may be taken to start on a
/// multiple of 2 to this power.
const SHARED_ALIGNMENT: u32 = 18;

/// Finds the variables that are declared outside functions.
pub struct ModuleVariables<'a> {
    pub document: &'a Document,
    declared: Arc<ModuleNames>,
}

/// For each module of one document by its first statement, the byte at which each variable is
/// declared.
pub type ModuleNames = Mutex<FxHashMap<usize, FxHashMap<Box<str>, usize>>>;

/// What each name that a kernel does not declare stands for.
pub type Outside = FxHashMap<Box<str>, Option<Variable>>;

/// Its address is `offset` past a multiple of 2 to the power of `alignment`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Variable {
    pub base: Base,
    pub alignment: u32,
    pub offset: i64,
    /// `None` for dynamic shared memory.
    pub bytes: Option<u64>,
    pub is_integer: bool,
    /// Its place among the kernel's own declarations, which start with the parameters.
    pub position: Option<usize>,
}

impl<'a> ModuleVariables<'a> {
    /// `declared` is filled as needed, and serves all kernels of the document.
    pub fn new(document: &'a Document, declared: Arc<ModuleNames>) -> Self {
        Self { document, declared }
    }

    /// As the kernel with that header sees it.
    pub(super) fn find(&self, name: &str, header: usize) -> Option<Variable> {
        let module = self.document.module_of(header).statements.start;
        let byte = *self
            .declared
            .lock()
            .entry(module)
            .or_insert_with(|| self.names_at(header))
            .get(name)?;
        let Syntax::Variables(variables) = &*self.document.statement_at(byte)?.syntax_alone()
        else {
            return None;
        };
        Variable::new(
            variables
                .iter()
                .find(|variable| *variable.name.text == *name)?,
            false,
        )
    }

    fn names_at(&self, header: usize) -> FxHashMap<Box<str>, usize> {
        let mut resolver = Resolver::new(self.document);
        let symbols = resolver.visible(self.document.statement(header).range().start);
        let variables =
            symbols.filter(|symbol| symbol.is_global && symbol.kind != SymbolKind::Function);
        variables
            .map(|symbol| {
                (
                    self.document.text(symbol.range.clone()).into(),
                    symbol.range.start,
                )
            })
            .collect()
    }
}

impl Variable {
    /// `None` for what has no address that is followed: registers, local memory and the parameters of calls.
    pub fn new(declared: &syntax::Variable, is_in_kernel_header: bool) -> Option<Self> {
        let base = match &*declared.space {
            ".global" => Base::Global,
            ".shared" => Base::Shared,
            ".const" => Base::Constant,
            ".param" if is_in_kernel_header => Base::Arguments,
            _ => return None,
        };
        let element = type_bytes(&declared.element_type[1..])
            .map(|bytes| u64::from(bytes * declared.vector_length));
        let alignment = declared
            .alignment
            .or(element)
            .filter(|&bytes| bytes > 0)
            .unwrap_or(1)
            .trailing_zeros();
        Some(Self {
            base,
            alignment,
            offset: 0,
            bytes: declared.bytes(),
            is_integer: declared.is_integer(),
            position: None,
        })
    }
}

/// ptxas lays a kernel's shared variables out in the order of their declarations, and relies on the
/// result.
pub fn place_shared(variables: &mut [Variable]) {
    let mut shared: Vec<_> = variables
        .iter_mut()
        .filter(|variable| variable.base == Base::Shared)
        .collect();
    shared.sort_by_key(|variable| variable.position);
    let shifts_others = |variable: &Variable| {
        variable
            .bytes
            .is_some_and(|bytes| bytes % WIDEST_ACCESS != 0)
    };
    let is_order_known = shared
        .iter()
        .all(|variable| variable.position.is_some() || variable.bytes.is_none());
    let is_layout_known = is_order_known
        || shared.len() == 1
        || !shared.iter().any(|variable| shifts_others(variable));
    let mut end = 0_u64;
    for variable in shared {
        let alignment = 1 << variable.alignment.min(WIDEST_ACCESS.ilog2());
        let start = if variable.bytes.is_some() {
            end.next_multiple_of(alignment) % WIDEST_ACCESS
        } else {
            0
        };
        if let Some(bytes) = variable.bytes {
            end = start + bytes % WIDEST_ACCESS;
        }
        if is_layout_known || alignment == WIDEST_ACCESS {
            variable.alignment = SHARED_ALIGNMENT;
            variable.offset = start as i64;
        }
    }
}
