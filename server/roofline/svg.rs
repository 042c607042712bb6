//! The roofline as inline SVG. It needs no style sheet, and draws in the colour of the text around
//! it.

use ide::roofline::{Mark, Point, Roof};
use maud::{Markup, html};

use super::{Axis, Chart, X_TITLE, Y_TITLE, caveat, earlier_text};

const LEFT: f64 = 52.0;
const RIGHT: f64 = 510.0;
const TOP: f64 = 16.0;
const BOTTOM: f64 = 216.0;
/// It is readable on white and on black.
const KERNEL_COLOUR: &str = "#e8590c";

/// Empty without marks.
pub fn figure(marks: &[Mark]) -> Markup {
    if marks.is_empty() {
        return html! {};
    }
    let chart = Chart::new(marks, [LEFT, RIGHT], [BOTTOM, TOP]);
    let Chart { roofs, x, y } = &chart;
    let place = |point: &Point| chart.place(point);
    html! {
        figure.roofline {
            svg viewBox="0 0 530 252" role="img" aria-label="Roofline" font-size="11" fill="currentColor" {
                marker #arrow viewBox="0 0 8 8" refX="12" refY="4" markerWidth="6" markerHeight="6" orient="auto" {
                    path d="M0 0L8 4L0 8z" fill=(KERNEL_COLOUR) {}
                }
                (grid(x, y))
                @for roof in roofs { (roof_line(roof, x, y)) }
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
                    li { (now.text()) @if let Some(before) = before { br; (earlier_text(before)) } }
                } }
                @if let Some(caveat) = caveat(marks) { (caveat) }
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
        text x=(RIGHT) y="247" text-anchor="end" { (X_TITLE) }
        text x=(LEFT + 4.0) y="10" { (Y_TITLE) }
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
