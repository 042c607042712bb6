//! Chooses a padding or a swizzle that suits every access of an array, before anything is built.

use std::collections::BTreeMap;

use analysis::findings::Kind;
use base::names;
use model::code::{KernelCode, Variable};
use model::layout::{ArrayAccesses, Layout, Shape, shared_accesses};
use source::cuda::edits::{Array, Obstacle};

use super::build::Instance;
use super::candidate::{Candidate, Fault};
use super::faults::{Kernel, resident_blocks};
use super::{launches, reasons};
use crate::words::code;

/// Of a block, without asking for more at run time.
const MOST_STATIC_BYTES: u64 = 48 << 10;
/// Of the conflicts. A layout that leaves more is not worth the edit.
const MOST_LEFT: f64 = 0.6;

/// An array as one instance has it.
struct Use<'a> {
    instance: &'a Instance,
    variable: &'a Variable,
    accesses: ArrayAccesses,
}

struct Choice {
    layout: Layout,
    /// The passes that conflicts still add.
    left: f64,
    costs_block: bool,
}

pub fn faults(kernel: &Kernel) -> Vec<Fault> {
    let mut arrays = BTreeMap::<String, Vec<Use>>::new();
    for instance in &kernel.instances {
        let (Ok(ptx), Ok(model)) = (instance.ptx(), instance.model()) else {
            continue;
        };
        let found = shared_accesses(ptx, &launches::of_model(model), &launches::is_cancelled);
        for (index, accesses) in found.unwrap_or_default() {
            let variable = &ptx.variables[index];
            arrays.entry(source_name(variable)).or_default().push(Use {
                instance,
                variable,
                accesses,
            });
        }
    }
    arrays.retain(|_, uses| uses.iter().any(|it| !it.accesses.conflicting.is_empty()));
    let fault = |(name, uses): (String, Vec<Use>)| {
        let mut lines = Vec::new();
        for own in &uses {
            let ptx = own.instance.ptx().into_iter();
            let conflicting = ptx.flat_map(|ptx| {
                own.accesses
                    .conflicting
                    .iter()
                    .map(|&id| ptx.instruction(id))
            });
            lines.extend(conflicting.flat_map(|it| own.instance.lines_of(it)));
        }
        let candidates = candidates(kernel, &name, &uses);
        Fault::new(Kind::BankConflicts, Some(name), lines, candidates)
    };
    arrays.into_iter().map(fault).collect()
}

/// `tile` of the symbol for `transpose(float *)::tile`.
fn source_name(variable: &Variable) -> String {
    let whole = names::signature(&variable.name);
    whole.rsplit("::").next().unwrap_or_default().into()
}

/// The best padding and the best swizzle. The padding is first, unless it leaves more conflicts or
/// costs a block.
fn candidates(kernel: &Kernel, name: &str, uses: &[Use]) -> Result<Vec<Candidate>, String> {
    let first = uses[0].instance;
    let unit = &first.compiled.compilation.unit;
    let array = kernel
        .function()?
        .array(name, unit, first.symbol())
        .map_err(reasons::obstacle)?;
    let shapes: Option<Vec<_>> = uses.iter().map(|it| it.shape(&array)).collect();
    let shapes = shapes.ok_or_else(|| reasons::obstacle(Obstacle::NotDeclared))?;
    let now: f64 = uses.iter().map(|it| it.accesses.extra_passes()).sum();
    // An instance with no conflict shows that the author has a cure, which half of one would muddle.
    let has_clean_instance = uses.iter().any(|it| it.accesses.conflicting.is_empty());
    let most_left = if has_clean_instance {
        0.0
    } else {
        MOST_LEFT * now
    };
    let best_of = |layouts: &mut dyn Iterator<Item = Layout>| {
        let choices = layouts.filter_map(|layout| Choice::new(layout, uses, &shapes));
        choices
            .filter(|it| it.left <= most_left)
            .min_by(|a, b| a.left.total_cmp(&b.left))
    };
    let mut choices = Vec::from_iter(best_of(&mut Layout::paddings()));
    choices.extend(best_of(&mut Layout::swizzles()));
    choices.sort_by(|a, b| {
        a.left
            .total_cmp(&b.left)
            .then(a.costs_block.cmp(&b.costs_block))
    });

    let mut reason = "no padding or swizzle of its rows suits all its accesses".to_string();
    let mut candidates = Vec::new();
    for choice in choices {
        let (action, edits) = match choice.layout {
            Layout::Padded(padding) => {
                let sides = code(&array.padded_sides(padding));
                (format!("Pad {} to {sides}", code(name)), array.pad(padding))
            }
            Layout::Swizzled { mask, shift } => (
                format!("Swizzle the columns of {}", code(name)),
                array.swizzle(mask, shift),
            ),
        };
        match edits {
            Ok(edits) => candidates.push(Candidate {
                is_right_by_form: array.has_plain_accesses(),
                ..Candidate::new(action, edits)
            }),
            Err(obstacle) => reason = reasons::obstacle(obstacle),
        }
    }
    if candidates.is_empty() {
        Err(reason)
    } else {
        Ok(candidates)
    }
}

impl Use<'_> {
    fn shape(&self, array: &Array) -> Option<Shape> {
        let unit = &self.instance.compiled.compilation.unit;
        let extent = array.extent(unit, self.instance.symbol())?;
        let bytes = self
            .variable
            .bytes
            .filter(|&it| it > 0 && it.is_multiple_of(extent.elements))?;
        Some(Shape {
            element_bytes: bytes / extent.elements,
            columns: extent.columns,
            rows: extent.rows,
        })
    }

    /// `None` if that passes the limit.
    fn costs_block(&self, padding: u64, shape: Shape) -> Option<bool> {
        let added = self.variable.bytes? / shape.columns * padding;
        if self.instance.ptx().ok()?.resources.static_shared_bytes + added > MOST_STATIC_BYTES {
            return None;
        }
        let model = self.instance.model().ok()?;
        let mut padded = KernelCode::clone(&model.code);
        padded.resources.static_shared_bytes += added;
        Some(resident_blocks(model, &padded) < resident_blocks(model, &model.code))
    }
}

impl Choice {
    /// `None` if the layout does not suit an instance, or makes one worse.
    fn new(layout: Layout, uses: &[Use], shapes: &[Shape]) -> Option<Self> {
        let mut choice = Self {
            layout,
            left: 0.0,
            costs_block: false,
        };
        for (own, &shape) in uses.iter().zip(shapes) {
            let left = own.accesses.extra_passes_with(shape, layout)?;
            if left > own.accesses.extra_passes() {
                return None;
            }
            choice.left += left;
            if let Layout::Padded(padding) = layout {
                choice.costs_block |= own.costs_block(padding, shape)?;
            }
        }
        Some(choice)
    }
}
