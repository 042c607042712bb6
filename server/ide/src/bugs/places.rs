//! Names the element that an access touches, as the user's source would.

use base::names;
use model::checks::Place;
use model::code::{KernelCode, Space, Variable};
use regex::Regex;

use crate::words;

const SCALAR_BYTES: [(&str, u32); 18] = [
    ("char", 1),
    ("bool", 1),
    ("int8_t", 1),
    ("uint8_t", 1),
    ("short", 2),
    ("half", 2),
    ("__half", 2),
    ("__nv_bfloat16", 2),
    ("int16_t", 2),
    ("uint16_t", 2),
    ("int", 4),
    ("unsigned", 4),
    ("float", 4),
    ("int32_t", 4),
    ("uint32_t", 4),
    ("double", 8),
    ("int64_t", 8),
    ("uint64_t", 8),
];

pub struct Namer<'a> {
    pub code: &'a KernelCode,
    /// As the source has them.
    pub parameters: &'a [String],
    pub source: Option<&'a str>,
}

/// What a source file declares a shared variable as.
#[derive(PartialEq)]
struct Declaration {
    element_bytes: u32,
    dimensions: usize,
}

impl Namer<'_> {
    /// As in `s[3]` in backticks. PTX does not know an array's type, so there it is in bytes.
    pub fn element(&self, place: Place) -> String {
        let array = self.array(place);
        let in_bytes = format!("byte {} of {array}", place.offset);
        let Some(variable) = self.variable(place).filter(|it| it.space == Space::Shared) else {
            return in_bytes;
        };
        let name = short_name(variable);
        let Some(declared) = self.declaration(&name) else {
            return in_bytes;
        };
        let index = place.offset / i64::from(declared.element_bytes);
        // A pool of bytes is carved into other types.
        let is_whole = place.offset % i64::from(declared.element_bytes) == 0
            && place.element_bytes == declared.element_bytes;
        match declared.dimensions {
            _ if !is_whole => in_bytes,
            0 if index == 0 => array,
            1 => format!("`{name}[{index}]`"),
            _ => format!("element {index} of {array}"),
        }
    }

    pub fn array(&self, place: Place) -> String {
        let named = place.variable.and_then(|index| self.parameters.get(index));
        match (self.variable(place), place.space) {
            (Some(it), _) if it.space == Space::Parameter => {
                match named.filter(|name| !name.is_empty()) {
                    Some(name) => format!("`{name}`"),
                    None => format!("`{}`", it.name),
                }
            }
            // Compilers put all local arrays of a function into one.
            (Some(it), _) if self.source.is_some() && it.space == Space::Local => {
                "its local arrays".into()
            }
            (Some(it), _) => format!("`{}`", short_name(it)),
            (None, Space::Shared) => "shared memory".into(),
            (None, Space::Local) => "local memory".into(),
            (None, _) => "global memory".into(),
        }
    }

    /// The size that an access has overrun.
    pub fn limit(&self, place: Place, bytes: u64) -> String {
        let size = words::counted(bytes, "byte");
        match self.variable(place) {
            Some(it) if it.bytes.is_none() => {
                format!("the launch gives {size} of dynamic shared memory")
            }
            Some(it) if it.space == Space::Local && self.source.is_some() => {
                format!("they have {size}")
            }
            Some(it) => match self.declaration(&short_name(it)) {
                Some(declared) if declared.element_bytes == place.element_bytes => {
                    let count = bytes / u64::from(declared.element_bytes);
                    format!("it has {}", words::counted(count, "element"))
                }
                _ => format!("it has {size}"),
            },
            None => format!("the block has {size}"),
        }
    }

    fn variable(&self, place: Place) -> Option<&Variable> {
        self.code.variables.get(place.variable?)
    }

    /// `None` unless it has a plain type, on which all shared variables of that name agree.
    fn declaration(&self, name: &str) -> Option<Declaration> {
        let name = regex::escape(name);
        let pattern = format!(r"__shared__([^;]*?)\b{name}\b\s*((?:\[[^\]]*\]\s*)*)");
        let pattern = Regex::new(&pattern).ok()?;
        let mut all = pattern.captures_iter(self.source?).map(|found| {
            let mut words = found[1].split_whitespace().rev();
            let bytes = |word| SCALAR_BYTES.iter().find(|it| it.0 == word);
            let is_plain = !found[1].contains(['*', '<']) && !found[1].contains("long");
            Some(Declaration {
                element_bytes: words.find_map(bytes).filter(|_| is_plain)?.1,
                dimensions: found[2].matches('[').count(),
            })
        });
        let first = all.next()?;
        all.all(|other| other == first).then_some(first)?
    }
}

/// A function's own variable is mangled with that function's name.
fn short_name(variable: &Variable) -> String {
    let name = names::signature(&variable.name);
    name.rsplit("::").next().unwrap_or_default().into()
}
