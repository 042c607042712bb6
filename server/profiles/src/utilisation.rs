//! How near each part of the GPU came to its peak during a kernel.

use serde::Serialize;

/// In the order that settles a tie: on Volta fp64 work also counts on the pipe that it shares with
/// tensor work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Fp64,
    Tensor,
    Dram,
    L2,
    L1,
    Compute,
}

/// The parts of a unit that a cure can relieve one at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pipe {
    /// Of [`Unit::Compute`]: the cycles in which a scheduler issues.
    IssueSlots,
    /// Of [`Unit::Compute`].
    SpecialFunctions,
    /// Of [`Unit::L1`]: its data stage, which takes a cycle for each bank pass and each wavefront
    /// of a global access.
    L1Wavefronts,
    /// Of [`Unit::L1`]: sectors on their way to and from L2.
    L1Traffic,
    /// Of [`Unit::L2`].
    L2Atomics,
    /// The busiest of a unit's other parts.
    Rest,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PipeLoad {
    pub unit: Unit,
    pub pipe: Pipe,
    /// Of its peak, over the kernel's whole time.
    pub percent: f64,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Utilisation {
    /// Sorted by unit and pipe, one for each that was measured.
    pub pipes: Vec<PipeLoad>,
}

impl Utilisation {
    /// From the metrics of Nsight Compute's breakdown of throughput. `None` unless they cover two
    /// units.
    pub fn from_metrics<'a>(metrics: impl Iterator<Item = (&'a str, f64)>) -> Option<Self> {
        let metrics: Vec<_> = metrics.collect();
        let mut all = Self::default();
        for &(name, percent) in &metrics {
            let load = all.entry(unit_among(name, &metrics), pipe_of(name));
            load.percent = load.percent.max(percent);
        }
        (all.pipes.first()?.unit != all.pipes.last()?.unit).then_some(all)
    }

    /// The mean of several launches, each with its weight.
    pub fn mean<'a>(launches: impl Iterator<Item = (&'a Self, f64)> + Clone) -> Option<Self> {
        let total_weight: f64 = launches.clone().map(|(_, weight)| weight).sum();
        let mut mean = Self::default();
        for (launch, weight) in launches {
            for load in &launch.pipes {
                mean.entry(load.unit, load.pipe).percent += load.percent * (weight / total_weight);
            }
        }
        (!mean.pipes.is_empty()).then_some(mean)
    }

    /// That of the unit's busiest pipe.
    pub fn of_unit(&self, unit: Unit) -> f64 {
        self.highest(|load| load.unit == unit)
    }

    pub fn of_pipe(&self, pipe: Pipe) -> f64 {
        self.highest(|load| load.pipe == pipe)
    }

    /// `None` for a kernel that did next to nothing.
    pub fn busiest(&self) -> Option<PipeLoad> {
        let first_of_the_highest = self
            .pipes
            .iter()
            .rev()
            .max_by(|a, b| a.percent.total_cmp(&b.percent));
        first_of_the_highest
            .copied()
            .filter(|load| load.percent >= 1.0)
    }

    fn highest(&self, wanted: impl Fn(&PipeLoad) -> bool) -> f64 {
        self.pipes
            .iter()
            .filter(|load| wanted(load))
            .map(|load| load.percent)
            .fold(0.0, f64::max)
    }

    fn entry(&mut self, unit: Unit, pipe: Pipe) -> &mut PipeLoad {
        let found = self
            .pipes
            .binary_search_by_key(&(unit, pipe), |load| (load.unit, load.pipe));
        let index = found.unwrap_or_else(|index| {
            self.pipes.insert(
                index,
                PipeLoad {
                    unit,
                    pipe,
                    percent: 0.0,
                },
            );
            index
        });
        &mut self.pipes[index]
    }
}

/// Two metrics serve several units. Each counts for the one whose own metrics are highest.
fn unit_among(metric: &str, all: &[(&str, f64)]) -> Unit {
    let candidates: &[(&str, Unit)] = if metric.contains("pipe_shared") {
        &[
            ("fp64", Unit::Fp64),
            ("tensor", Unit::Tensor),
            ("pipe_tc", Unit::Tensor),
            ("fp16", Unit::Compute),
        ]
    } else if metric.contains("memory_access_throughput_internal_activity") {
        &[("l1tex__", Unit::L1), ("lts__", Unit::L2)]
    } else {
        return unit_of(metric);
    };
    let highest = |word: &str| {
        all.iter()
            .filter(|(name, _)| name.contains(word))
            .map(|&(_, percent)| percent)
            .fold(0.0, f64::max)
    };
    let first_of_the_highest = candidates
        .iter()
        .rev()
        .max_by(|a, b| highest(a.0).total_cmp(&highest(b.0)));
    first_of_the_highest.map_or(Unit::Compute, |&(_, unit)| unit)
}

fn unit_of(metric: &str) -> Unit {
    const WORDS: [(&[&str], Unit); 5] = [
        (&["fp64"], Unit::Fp64),
        (&["tensor", "pipe_tc"], Unit::Tensor),
        (&["dram", "fbpa"], Unit::Dram),
        (&["lts__", "ltc__"], Unit::L2),
        (
            &["l1tex__", "pipe_lsu", "idc__", "mio", "memory_throughput"],
            Unit::L1,
        ),
    ];
    first_with_word(&WORDS, metric).unwrap_or(Unit::Compute)
}

fn pipe_of(metric: &str) -> Pipe {
    const WORDS: [(&[&str], Pipe); 5] = [
        (
            &["sm__issue_active.", "sm__inst_executed."],
            Pipe::IssueSlots,
        ),
        (&["pipe_xu"], Pipe::SpecialFunctions),
        (&["l1tex__data_pipe_lsu_wavefronts"], Pipe::L1Wavefronts),
        (&["l1tex__m_"], Pipe::L1Traffic),
        (&["lts__d_atomic"], Pipe::L2Atomics),
    ];
    first_with_word(&WORDS, metric).unwrap_or(Pipe::Rest)
}

fn first_with_word<T: Copy>(table: &[(&[&str], T)], metric: &str) -> Option<T> {
    table
        .iter()
        .find(|(words, _)| words.iter().any(|word| metric.contains(word)))
        .map(|&(_, value)| value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(metrics: &[(&str, f64)]) -> Option<Utilisation> {
        Utilisation::from_metrics(metrics.iter().copied())
    }

    #[test]
    fn a_unit_is_as_busy_as_its_busiest_pipe() {
        let metrics = [
            ("sm__inst_executed_pipe_lsu.avg", 30.0),
            ("l1tex__data_pipe_lsu_wavefronts.avg", 80.0),
            ("sm__issue_active.avg", 20.0),
            ("fbpa__dram_sectors.avg", 50.0),
        ];
        let all = of(&metrics).unwrap();
        assert_eq!(
            [Unit::L1, Unit::Compute, Unit::Dram, Unit::L2].map(|unit| all.of_unit(unit)),
            [80., 20., 50., 0.]
        );
        assert_eq!(all.of_pipe(Pipe::IssueSlots), 20.0);
        assert_eq!(all.busiest().unwrap().pipe, Pipe::L1Wavefronts);
    }

    #[test]
    fn fp64_wins_a_tie_with_the_pipe_that_it_shares() {
        let tie = of(&[
            ("sm__pipe_shared_cycles_active", 70.0),
            ("sm__pipe_fp64_cycles_active", 70.0),
            ("dram", 9.0),
        ]);
        assert_eq!(tie.unwrap().busiest().unwrap().unit, Unit::Fp64);
    }

    #[test]
    fn one_unit_or_an_idle_gpu_names_no_limit() {
        assert_eq!(
            of(&[("lts__t_sectors", 70.0), ("lts__d_sectors", 5.0)]),
            None
        );
        assert_eq!(
            of(&[("lts__t_sectors", 0.7), ("dram__cycles", 0.5)])
                .unwrap()
                .busiest(),
            None
        );
    }

    #[test]
    fn a_long_launch_weighs_more() {
        let launch = |percent| of(&[("lts__t_sectors", percent), ("dram__cycles", 1.0)]).unwrap();
        let mean = Utilisation::mean([(&launch(80.0), 3.0), (&launch(40.0), 1.0)].into_iter());
        assert_eq!(mean.unwrap().of_unit(Unit::L2), 70.0);
    }

    #[test]
    fn a_metric_of_several_units_counts_for_the_busiest_of_them() {
        let busiest = |metrics: &[(&str, f64)]| {
            Utilisation::from_metrics(metrics.iter().copied())
                .unwrap()
                .busiest()
                .unwrap()
                .unit
        };
        let shared = |own| {
            busiest(&[
                ("sm__pipe_shared_cycles_active", 80.0),
                (own, 70.0),
                ("dram", 9.0),
            ])
        };
        let units = [
            "sm__inst_executed_pipe_fp16",
            "sm__pipe_fp64",
            "sm__pipe_tensor",
            "sm__pipe_tc",
        ]
        .map(shared);
        assert_eq!(
            units,
            [Unit::Compute, Unit::Fp64, Unit::Tensor, Unit::Tensor]
        );
        let activity = (
            "gpu__compute_memory_access_throughput_internal_activity",
            80.0,
        );
        assert_eq!(
            busiest(&[activity, ("l1tex__x", 20.0), ("lts__x", 30.0)]),
            Unit::L2
        );
    }
}
