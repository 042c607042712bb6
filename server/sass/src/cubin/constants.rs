//! What a kernel finds in its constant banks.

use super::elf::Elf;
use super::info::{self, Attribute};
use super::{Cubin, Function};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Constants {
    /// Where the parameters start in bank 0. A kernel with none does not tell.
    pub parameter_base: Option<u32>,
    /// The offset from there and the bytes of each parameter, in order.
    pub parameters: Vec<(u32, u32)>,
    /// Bank 2, in which ptxas keeps literals and jump tables.
    pub literals: Vec<u8>,
}

impl Cubin {
    pub fn constants(&self, kernel: &Function) -> Constants {
        let Ok(elf) = Elf::parse(self.bytes()) else {
            return Constants::default();
        };
        let info = elf.data(&format!(".nv.info.{}", kernel.name));
        let half = |record: &[u8], at: usize| {
            Some(u32::from(u16::from_le_bytes(
                *record.get(at..)?.first_chunk()?,
            )))
        };
        let usual = info::values(info, Attribute::PARAMETER)
            .filter_map(|it| Some((half(it, 6)?, half(it, 10)? >> 2)));
        let large = info::values(info, Attribute::LARGE_PARAMETER)
            .filter_map(|it| Some((half(it, 6)?, half(it, 8)?)));
        let mut parameters: Vec<_> = usual.chain(large).collect();
        parameters.sort_unstable();
        Constants {
            parameter_base: info::values(info, Attribute::PARAMETER_BANK)
                .find_map(|record| half(record, 4)),
            parameters,
            literals: elf.data(&format!(".nv.constant2.{}", kernel.name)).into(),
        }
    }
}
