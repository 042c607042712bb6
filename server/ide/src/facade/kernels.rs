//! `kernels`: registers, memory, occupancy and time.

use super::analysis::Analysis;
use crate::items::KernelItem;
use crate::source;

impl Analysis {
    /// The slowest first, one at a time: a library has tens of thousands. Each `line` counts in the
    /// analysed file, or for a report in its own PTX.
    pub fn kernels(&self) -> Box<dyn Iterator<Item = KernelItem> + '_> {
        if let Some(listing) = self.listing() {
            let line = listing.name_line();
            let items = self.program.each_kernel_item(None);
            return Box::new(items.map(move |item| KernelItem { line, ..item }));
        }
        let Some(lines) = self.source_lines() else {
            return Box::new(self.program.each_kernel_item(self.kernel.as_deref()));
        };
        let items = source::kernels::items(&self.program, lines).into_iter();
        Box::new(items.filter(|item| self.wants(&item.name)))
    }
}
