//! The tour's simulator run, for tests.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use ptx::Document;

use super::reference::Reference;
use super::run::Run;
use super::saved::{SavedText, Stamp};

pub const TOUR: &str = include_str!("../../../examples/tour/before/tour.sm_70.ptx");

pub fn tour_run() -> Arc<Run> {
    let read = |bytes: &[u8]| profiles::read(bytes).unwrap().remove(0);
    let stats = Arc::new(read(include_bytes!(
        "../../../examples/tour/before/gpgpu_inst_stats.txt"
    )));
    let gpu = read(include_bytes!("../../../examples/tour/before/sim.log")).simulated_gpu;
    let stamp = Stamp {
        modified: SystemTime::UNIX_EPOCH,
        bytes: 0,
    };
    let saved = SavedText {
        stamp,
        document: Arc::new(Document::new(TOUR)),
    };
    let reference =
        Reference::of_simulation(&stats, 0, stamp, Path::new("tour.ptx"), &saved).unwrap();
    Arc::new(Run::of_simulation(
        Path::new("stats").into(),
        stats,
        vec![Arc::new(reference)],
        gpu,
    ))
}
