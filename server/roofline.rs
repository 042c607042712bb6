//! Kernels on their GPU's roofline, as inline SVG for the pages and for an editor's report. It
//! needs no style sheet, and draws in the colour of the text around it.

use ide::roofline::{Point, Roof};
use maud::{Markup, html};

/// More could not be told apart.
pub const MAX_KERNELS: usize = 8;
const LEFT: f64 = 52.0;
const RIGHT: f64 = 510.0;
const TOP: f64 = 16.0;
const BOTTOM: f64 = 216.0;
/// It is readable on white and on black.
const KERNEL_COLOUR: &str = "#e8590c";

/// A kernel, and where it was before a change.
pub struct Mark {
    pub now: Point,
    pub before: Option<Point>,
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

/// Empty without marks.
pub fn figure(marks: &[Mark]) -> Markup {
    if marks.is_empty() {
        return html! {};
    }
    let points = marks
        .iter()
        .flat_map(|it| it.before.iter().chain([&it.now]));
    let mut roofs = Vec::<&Roof>::new();
    for point in points.clone() {
        if !roofs.contains(&&point.roof) {
            roofs.push(&point.roof);
        }
    }
    let ridges = roofs.iter().map(|roof| roof.gflops / roof.gbps);
    let intensities = points.clone().map(|it| it.flops_per_byte);
    let x = Axis::around(intensities.chain(ridges), [LEFT, RIGHT]);
    let peaks = roofs.iter().map(|roof| roof.gflops);
    let y = Axis::around(
        points.clone().map(|it| it.gflops).chain(peaks),
        [BOTTOM, TOP],
    );
    let place = |point: &Point| (x.at(point.flops_per_byte), y.at(point.gflops));
    html! {
        figure.roofline {
            svg viewBox="0 0 530 252" role="img" aria-label="Roofline" font-size="11" fill="currentColor" {
                marker #arrow viewBox="0 0 8 8" refX="12" refY="4" markerWidth="6" markerHeight="6" orient="auto" {
                    path d="M0 0L8 4L0 8z" fill=(KERNEL_COLOUR) {}
                }
                (grid(&x, &y))
                @for roof in &roofs { (roof_line(roof, &x, &y)) }
                @for (index, Mark { now, before }) in marks.iter().enumerate() {
                    @let (left, top) = place(now);
                    @if let Some((from_left, from_top)) = before.as_ref().map(place) {
                        line.arrow x1=(from_left) y1=(from_top) x2=(left) y2=(top) stroke=(KERNEL_COLOUR) stroke-width="1.5" marker-end="url(#arrow)" {}
                        circle cx=(from_left) cy=(from_top) r="4" fill="none" stroke="currentColor" {}
                    }
                    circle cx=(left) cy=(top) r="4" fill=(KERNEL_COLOUR) { title { (now.text()) } }
                    text x=(left + 7.0) y=(top + 4.0) font-weight="600" { (index + 1) }
                }
            }
            figcaption {
                ol { @for Mark { now, before } in marks {
                    li { (now.text()) @if let Some(before) = before { br; "○ Before, " (before.text()) } }
                } }
                @if points.clone().any(|it| !it.is_measured) { "After a ~, the time or the DRAM traffic is estimated." }
            }
        }
    }
}

fn grid(x: &Axis, y: &Axis) -> Markup {
    html! {
        @for (left, label) in x.ticks() {
            line x1=(left) x2=(left) y1=(TOP) y2=(BOTTOM) stroke="currentColor" opacity="0.15" {}
            text x=(left) y=(BOTTOM + 14.0) text-anchor="middle" { (label) }
        }
        @for (top, label) in y.ticks() {
            line x1=(LEFT) x2=(RIGHT) y1=(top) y2=(top) stroke="currentColor" opacity="0.15" {}
            text x=(LEFT - 5.0) y=(top + 4.0) text-anchor="end" { (label) }
        }
        text x=(RIGHT) y="247" text-anchor="end" { "FLOP per byte of DRAM traffic" }
        text x=(LEFT + 4.0) y="10" { "GFLOP/s" }
    }
}

fn roof_line(roof: &Roof, x: &Axis, y: &Axis) -> Markup {
    let start = x.least().max(y.least() / roof.gbps);
    let top = y.at(roof.gflops);
    let path = format!(
        "M{} {}L{} {top}H{RIGHT}",
        x.at(start),
        y.at(roof.gflops_at(start)),
        x.at(roof.gflops / roof.gbps),
    );
    html! {
        path d=(path) fill="none" stroke="currentColor" stroke-width="1.5" {}
        text x=(RIGHT) y=(top - 4.0) text-anchor="end" { (roof.name) }
    }
}
