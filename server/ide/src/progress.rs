//! How far a long answer has come, for a front end to show.

use std::sync::Arc;

use parking_lot::Mutex;

#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<Option<(Stage, usize, usize)>>>);

#[derive(Clone, Copy)]
pub enum Stage {
    Assembling,
    Disassembling,
    Estimating,
    Advising,
    Comparing,
}

impl Progress {
    /// Counts the items as they are taken.
    pub fn each<I: ExactSizeIterator>(
        &self,
        stage: Stage,
        items: I,
    ) -> impl Iterator<Item = I::Item> + use<I> {
        let own = self.clone();
        let count = items.len();
        items.zip(1..).map(move |(item, number)| {
            *own.0.lock() = Some((stage, number, count));
            item
        })
    }

    /// For work that has no parts.
    pub fn start(&self, stage: Stage) {
        *self.0.lock() = Some((stage, 1, 1));
    }

    /// As in `estimating kernels: 3 of 40`. `None` before any stage.
    pub fn text(&self) -> Option<String> {
        let (stage, number, count) = (*self.0.lock())?;
        let work = match stage {
            Stage::Assembling => "running ptxas",
            Stage::Disassembling => "running nvdisasm",
            Stage::Estimating => "estimating kernels",
            Stage::Advising => "judging kernels",
            Stage::Comparing => "comparing kernels",
        };
        Some(match count {
            1 => work.into(),
            _ => format!("{work}: {number} of {count}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_the_item_that_is_being_worked_on() {
        let progress = Progress::default();
        assert_eq!(progress.text(), None);
        let items = progress.each(Stage::Estimating, 0..2);
        let told: Vec<_> = items.filter_map(|_| progress.text()).collect();
        assert_eq!(
            told,
            ["estimating kernels: 1 of 2", "estimating kernels: 2 of 2"]
        );
    }
}
