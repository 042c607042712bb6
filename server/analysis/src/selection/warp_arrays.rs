//! What a kernel of Warp's finds in its parameters, if its arrays are contiguous.
//!
//! The first parameter is the launch: its shape, its size, and how many threads share an index.
//! Each array is two pointers, its shape, and its strides in bytes.

use model::launch::{Field, Fields};
use ptx::{Document, Function};
use source::python::{ArrayType, Kernel};

const SHAPE: u32 = 16;
const STRIDES: u32 = 32;
/// For 1 to 4 dimensions.
const ASSUMED_SIDES: [u32; 4] = [1 << 20, 1024, 128, 32];

pub fn fields(kernel: &Kernel, document: &Document, entry: &Function) -> Fields {
    let mut fields = Fields::new();
    for (index, array) in (1..).zip(&kernel.arrays) {
        if let Some(array) = array {
            add_array(&mut fields, index, *array);
        }
    }
    if !kernel.has_tiles && !fields.is_empty() {
        add_launch(&mut fields, document, entry);
    }
    fields
}

fn add_array(fields: &mut Fields, index: usize, array: ArrayType) {
    let side = ASSUMED_SIDES[array.dimensions as usize - 1];
    let mut stride = Field::Fixed(array.element_bytes);
    let mut bytes = array.element_bytes;
    for axis in (0..array.dimensions).rev() {
        // Only a negative index reads it.
        fields.insert((index, SHAPE + 4 * axis), Field::Unimportant(side));
        fields.insert((index, STRIDES + 4 * axis), stride);
        bytes = bytes.saturating_mul(side);
        stride = Field::Size(bytes);
    }
}

/// Other versions of Warp lay it out in other ways, and then it stays unknown.
fn add_launch(fields: &mut Fields, document: &Document, entry: &Function) {
    let loads_pair = |offset: u32| {
        let address = format!("_param_0+{offset}]");
        document.statements(entry.statements.clone()).any(|it| {
            let text = it.text();
            text.contains(&address) && (text.contains(".u64") || text.contains(".b64"))
        })
    };
    // With up to two dimensions, or with up to four.
    for (size, side) in [(8, ASSUMED_SIDES[1]), (16, ASSUMED_SIDES[3])] {
        if loads_pair(size) && loads_pair(size + 8) {
            let shape = (0..size / 4).map(|_| Field::Size(side));
            let rest = [
                Field::Threads,
                Field::Fixed(0),
                Field::Fixed(1),
                Field::Fixed(0),
            ];
            let places = (0..).step_by(4).map(|offset| (0, offset));
            fields.extend(places.zip(shape.chain(rest)));
            return;
        }
    }
}
