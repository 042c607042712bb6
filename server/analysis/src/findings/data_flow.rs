//! What only the syntax of a kernel tells of its sites.
//!
//! Parsing is most of the work of advice, and an edit changes one kernel of hundreds. So the
//! answers are kept by the text that they follow from.

use std::hash::{BuildHasher, Hasher};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use ptx::Document;
use ptx::syntax::Syntax;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::doubles::Doubles;
use super::libdevice;
use super::origins::Origins;
use super::site::Site;

const MAX_KEPT_KERNELS: usize = 4096;

/// Only the sites of which something is known, each with its index.
type Flows = Arc<[(usize, Flow)]>;

static KEPT: LazyLock<Mutex<FxHashMap<u64, Flows>>> = LazyLock::new(Mutex::default);

#[derive(Default, PartialEq)]
struct Flow {
    array: Option<Arc<str>>,
    is_libdevice: bool,
    moves_doubles: bool,
}

/// `statements` has the statement of each site.
pub fn add(sites: &mut [Site], document: &Document, statements: &[usize]) {
    let mut hasher = FxBuildHasher.build_hasher();
    for &index in statements {
        hasher.write_u64(document.statement(index).hash());
    }
    let key = hasher.finish();
    let known = KEPT.lock().get(&key).cloned();
    let flows = known.unwrap_or_else(|| keep(key, follow(sites, document, statements)));
    for (index, flow) in flows.iter() {
        let site = &mut sites[*index];
        site.array = flow.array.clone();
        site.is_libdevice = flow.is_libdevice;
        site.moves_doubles = flow.moves_doubles;
    }
    let mut function = None::<ptx::Function>;
    for (site, statement) in sites.iter_mut().zip(statements) {
        if function
            .as_ref()
            .is_none_or(|it| !it.statements.contains(statement))
        {
            function = document.function_at(*statement);
        }
        let name = function.as_ref().map(|it| &*it.name);
        site.is_libdevice |= name.is_some_and(libdevice::is_library_function);
    }
    libdevice::mark_argument_reductions(sites);
}

fn keep(key: u64, flows: Flows) -> Flows {
    let mut kept = KEPT.lock();
    if kept.len() == MAX_KEPT_KERNELS {
        kept.clear();
    }
    kept.insert(key, flows.clone());
    flows
}

fn follow(sites: &[Site], document: &Document, statements: &[usize]) -> Flows {
    let syntax = statements.iter().map(|&it| document.statement(it).syntax());
    let syntax: Vec<_> = syntax.collect();
    let mut indexes = Vec::new();
    let mut code = Vec::new();
    for (index, (site, syntax)) in sites.iter().zip(&syntax).enumerate() {
        if let Syntax::Instruction(instruction) = &**syntax {
            indexes.push(index);
            code.push((site, instruction));
        }
    }
    let origins = Origins::new(&code);
    let doubles = Doubles::new(&code.iter().map(|&(_, it)| it).collect::<Vec<_>>());
    let flows = code.iter().map(|&(site, instruction)| {
        let array = origins.of_access(instruction);
        Flow {
            array: array.map(Arc::from),
            is_libdevice: array.is_some_and(libdevice::is_table)
                || libdevice::scales_reduced_argument(instruction),
            moves_doubles: site.is_access() && doubles.are_moved_by(instruction),
        }
    });
    let flows = indexes.into_iter().zip(flows);
    flows.filter(|(_, flow)| *flow != Flow::default()).collect()
}
