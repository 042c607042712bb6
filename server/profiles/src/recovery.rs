//! Lines for a report that has none. `-lineinfo` changes no instruction, so another build's line
//! table applies to the report's code if, and only if, the bytes are the same.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use sass::cubin::{CodeAddress, Cubin};

use super::{Gaps, KernelRecord, MachineCode, Measurements, Profile};

impl MachineCode {
    /// Whether the other kernel is this one, instruction for instruction.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let code = self.cubin.code_of(self.function());
        !code.is_empty()
            && self.cubin.sm == other.cubin.sm
            && code == other.cubin.code_of(other.function())
    }
}

impl KernelRecord {
    /// Whether it has counters that no line table leads anywhere.
    pub fn wants_lines(&self) -> bool {
        self.module.is_none() && self.code.as_ref().is_some_and(|code| code.is_counted())
    }
}

/// The report with the lines of `build` for each kernel that lacks them and is the same there, and
/// with a note on those that differ. `label` names the build. `None` if that changes nothing.
pub fn with_lines_of(report: &Profile, build: &Profile, label: &str) -> Option<Profile> {
    let mut built = FxHashMap::<_, Vec<_>>::default();
    for record in &build.kernels {
        built
            .entry(&record.name)
            .or_default()
            .extend(record.code.as_deref().filter(|code| code.has_ptx_lines()));
    }
    let differs = format!(
        "The machine code from {label} differs from the report's, so its lines are not used. The compiler's version and \
         flags must be those of the program that was profiled."
    );
    let mut merged = Profile {
        kernels: Vec::new(),
        measurements: Vec::new(),
        ..report.clone()
    };
    let mut is_lent = false;
    let mut is_refused = false;
    for record in &report.kernels {
        let namesakes = match built.get(&record.name) {
            Some(namesakes) if record.wants_lines() => namesakes.as_slice(),
            _ => &[],
        };
        let Some((code, twin)) = record
            .code
            .as_ref()
            .and_then(|own| Some((own, namesakes.iter().find(|it| it.is_same_as(own))?)))
        else {
            is_refused |= !namesakes.is_empty();
            merged.kernels.push(record.clone());
            continue;
        };
        is_lent = true;
        let gaps = Gaps {
            code: None,
            ..record.gaps.clone()
        };
        let lent = format!(
            "The report has no lines, so they are those of the same machine code from {label}."
        );
        let notes = [lent].into_iter().chain(gaps.note(&record.name)).collect();
        merged.add_launch(
            &KernelRecord {
                gaps,
                notes,
                ..record.clone()
            },
            moved_to(twin, code, report.modules.len()),
        );
    }
    let is_kept = |it: &&Measurements| {
        it.kernel
            .is_none_or(|at| report.kernels[at].module == merged.kernels[at].module)
    };
    let kept: Vec<_> = report
        .measurements
        .iter()
        .filter(is_kept)
        .cloned()
        .collect();
    merged.measurements.extend(kept);
    if is_lent {
        merged.modules.extend(build.modules.iter().cloned());
    }
    let is_news = is_refused && !report.notes.contains(&differs);
    if is_news {
        merged.notes.push(differs);
    }
    (is_lent || is_news).then_some(merged)
}

/// The twin's code with the counters of `own`. Its modules will follow so many others.
fn moved_to(twin: &MachineCode, own: &MachineCode, earlier_modules: usize) -> MachineCode {
    let mut starts = FxHashMap::default();
    let counters = own.counters.moved(|place| {
        let start = starts
            .entry(place.section())
            .or_insert_with(|| start_in(&twin.cubin, &own.cubin, place));
        start
            .and_then(|start| start.plus(place.offset().into()))
            .unwrap_or(CodeAddress::UNKNOWN)
    });
    let modules = twin
        .modules
        .iter()
        .map(|module| module + earlier_modules)
        .collect();
    MachineCode {
        counters,
        modules,
        ..twin.clone()
    }
}

/// Where `other` has the function that holds a place of `own`, if it has the same code for it.
fn start_in(other: &Arc<Cubin>, own: &Cubin, place: CodeAddress) -> Option<CodeAddress> {
    let function = own.outermost_at(place)?;
    let twin = &other.functions()[other.index_of(&function.name, None)?];
    (own.code_of(function) == other.code_of(twin)).then_some(twin.place)
}

#[cfg(test)]
mod tests {
    use synthetic::{SyntheticReport, TOUR_CUBIN, TRANSPOSE, without_lines};

    use super::*;
    use crate::binary;

    fn recover(measured: &[u8]) -> Profile {
        let report = SyntheticReport {
            cubin: without_lines(measured),
            ..SyntheticReport::tour(2)
        };
        let build = binary::read(TOUR_CUBIN, "tour").unwrap();
        let merged =
            with_lines_of(&crate::read(&report.bytes()).unwrap()[0], &build, "a build").unwrap();
        assert_eq!(with_lines_of(&merged, &build, "a build"), None);
        merged
    }

    #[test]
    fn the_same_code_gets_the_lines_that_it_would_have_had() {
        let with_lines = crate::read(&SyntheticReport::tour(2).bytes())
            .unwrap()
            .remove(0);
        assert_eq!(recover(TOUR_CUBIN).measurements, with_lines.measurements);
    }

    #[test]
    fn one_other_bit_gets_none() {
        let cubin = Cubin::read(TOUR_CUBIN).unwrap().0;
        let code = cubin.code_of(&cubin.functions()[cubin.index_of(TRANSPOSE, None).unwrap()]);
        let mut changed = TOUR_CUBIN.to_vec();
        changed[memchr::memmem::find(TOUR_CUBIN, code).unwrap() + 0x142] ^= 1;
        let merged = recover(&changed);
        assert_eq!(
            merged
                .kernels
                .iter()
                .map(|kernel| kernel.module)
                .collect::<Vec<_>>(),
            [None, Some(0)]
        );
        assert!(merged.notes[0].contains("differs"));
    }
}
