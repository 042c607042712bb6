//! Kernels on their GPU's roofline, with an arrow from before to after: as a picture for pages, and
//! in characters for an editor that shows only text.

pub mod svg;
pub mod text;

use ide::roofline::{Mark, Point, Roof};

/// More could not be told apart.
pub const MAX_KERNELS: usize = 8;
const X_TITLE: &str = "FLOP per byte of DRAM traffic";
const Y_TITLE: &str = "GFLOP/s";

/// Axes that hold every point, and the ridge of every roof.
struct Chart<'a> {
    roofs: Vec<&'a Roof>,
    x: Axis,
    y: Axis,
}

/// A logarithmic axis between two powers of ten.
struct Axis {
    powers: [i32; 2],
    pixels: [f64; 2],
}

impl Axis {
    fn around(values: impl Iterator<Item = f64> + Clone, pixels: [f64; 2]) -> Self {
        let least = values.clone().fold(f64::MAX, f64::min) / 1.5;
        let most = values.fold(f64::MIN, f64::max) * 1.5;
        Self {
            powers: [least.log10().floor() as i32, most.log10().ceil() as i32],
            pixels,
        }
    }

    fn at(&self, value: f64) -> f64 {
        let [first, last] = self.powers.map(f64::from);
        let part = (value.log10() - first) / (last - first);
        (self.pixels[0] + part * (self.pixels[1] - self.pixels[0])).round()
    }

    fn value_at(&self, pixel: f64) -> f64 {
        let [first, last] = self.powers.map(f64::from);
        let part = (pixel - self.pixels[0]) / (self.pixels[1] - self.pixels[0]);
        10f64.powf(first + part * (last - first))
    }

    fn least(&self) -> f64 {
        10f64.powi(self.powers[0])
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        (self.powers[0]..=self.powers[1]).map(|power| {
            let value = 10f64.powi(power);
            let decimals = (-power).max(0) as usize;
            (self.at(value), format!("{value:.decimals$}"))
        })
    }
}

impl<'a> Chart<'a> {
    /// `across` and `up` are the pixels of each axis's least and greatest value.
    fn new(marks: &'a [Mark], across: [f64; 2], up: [f64; 2]) -> Self {
        let mut roofs = Vec::<&Roof>::new();
        for point in points(marks) {
            if !roofs.contains(&&point.roof) {
                roofs.push(&point.roof);
            }
        }
        let ridges = roofs.iter().map(|roof| roof.gflops / roof.gbps);
        let peaks = roofs.iter().map(|roof| roof.gflops);
        let intensities = points(marks).map(|it| it.flops_per_byte);
        let speeds = points(marks).map(|it| it.gflops);
        Self {
            x: Axis::around(intensities.chain(ridges), across),
            y: Axis::around(speeds.chain(peaks), up),
            roofs,
        }
    }

    fn place(&self, point: &Point) -> (f64, f64) {
        (self.x.at(point.flops_per_byte), self.y.at(point.gflops))
    }
}

fn points(marks: &[Mark]) -> impl Iterator<Item = &Point> + Clone {
    marks
        .iter()
        .flat_map(|it| it.before.iter().chain([&it.now]))
}

fn earlier_text(before: &Point) -> String {
    format!("○ Before, {}", before.text())
}

fn caveat(marks: &[Mark]) -> Option<&'static str> {
    let has_estimate = points(marks).any(|it| !it.is_measured);
    has_estimate.then_some("After a ~, the time or the DRAM traffic is estimated.")
}
