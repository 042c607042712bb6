//! The roofline in characters. It fits a terminal of 80 columns, but for the roofs' names.

use std::f64::consts::FRAC_PI_4;

use ide::roofline::{Mark, Roof};

use super::{Chart, X_TITLE, Y_TITLE, caveat, earlier_text};

const COLUMNS: usize = 49;
const ROWS: usize = 13;
/// For the labels of the vertical axis.
const MARGIN: usize = 8;
/// Counterclockwise from the right.
const ARROWS: [char; 8] = ['→', '↗', '↑', '↖', '←', '↙', '↓', '↘'];

struct Cells([[char; COLUMNS]; ROWS]);

/// Its lines. Empty without marks.
pub fn plot(marks: &[Mark]) -> Vec<String> {
    if marks.is_empty() {
        return Vec::new();
    }
    let chart = Chart::new(marks, [0.0, (COLUMNS - 1) as f64], [(ROWS - 1) as f64, 0.0]);
    let mut cells = Cells([[' '; COLUMNS]; ROWS]);
    for roof in &chart.roofs {
        cells.draw_roof(roof, &chart);
    }
    for Mark { now, before } in marks {
        if let Some(before) = before {
            cells.draw_arrow(chart.place(before), chart.place(now));
        }
    }
    // The first kernel is the slowest, and hides any other in its cell.
    for (index, mark) in marks.iter().enumerate().rev() {
        let number = char::from_digit(index as u32 + 1, 10).unwrap_or('*');
        cells.set(chart.place(&mark.now), number);
    }

    let mut lines = vec![format!("{Y_TITLE:>MARGIN$}")];
    for (row, cells) in cells.0.iter().enumerate() {
        lines.push(labelled_row(row as f64, cells, &chart));
    }
    lines.extend(horizontal_axis(&chart));
    lines
}

/// What the numbers and circles of the plot stand for.
pub fn legend(marks: &[Mark]) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, Mark { now, before }) in marks.iter().enumerate() {
        lines.push(format!("{} {}", index + 1, now.text()));
        lines.extend(before.as_ref().map(earlier_text));
    }
    lines.extend(caveat(marks).map(String::from));
    lines
}

fn labelled_row(row: f64, cells: &[char], chart: &Chart) -> String {
    let mut line = match chart.y.ticks().find(|(at, _)| *at == row) {
        Some((_, label)) => format!("{label:>MARGIN$} ┤"),
        None => format!("{:MARGIN$} │", ""),
    };
    line.extend(cells);
    for roof in &chart.roofs {
        if chart.y.at(roof.gflops) == row {
            line += &format!("  {}", roof.name);
        }
    }
    line.trim_end().into()
}

fn horizontal_axis(chart: &Chart) -> [String; 3] {
    let mut rule = ['─'; COLUMNS];
    let mut labels = String::new();
    for (column, label) in chart.x.ticks() {
        rule[column as usize] = '┬';
        let start = MARGIN + 2 + column as usize - label.len().min(MARGIN) / 2;
        if start > labels.len() {
            labels = format!("{labels:start$}{label}");
        }
    }
    let rule = format!("{:MARGIN$} └{}", "", String::from_iter(rule));
    let title = format!("{X_TITLE:>width$}", width = MARGIN + 2 + COLUMNS);
    [rule, labels, title]
}

impl Cells {
    /// The slope of a roof starts below the plot, and that part is left out.
    fn set(&mut self, (column, row): (f64, f64), character: char) {
        if let Some(cells) = self.0.get_mut(row as usize) {
            cells[column as usize] = character;
        }
    }

    fn draw_roof(&mut self, roof: &Roof, chart: &Chart) {
        for column in 0..COLUMNS {
            let column = column as f64;
            let limit = roof.gflops_at(chart.x.value_at(column));
            let character = if limit < roof.gflops { '·' } else { '─' };
            self.set((column, chart.y.at(limit)), character);
        }
    }

    fn draw_arrow(&mut self, from: (f64, f64), to: (f64, f64)) {
        let across = to.0 - from.0;
        let down = to.1 - from.1;
        // A cell is about twice as high as it is wide.
        let eighths = ((-2.0 * down).atan2(across) / FRAC_PI_4).round();
        let arrow = ARROWS[eighths.rem_euclid(8.0) as usize];
        let steps = across.abs().max(down.abs());
        for step in 1..steps as usize {
            let part = step as f64 / steps;
            let column = (from.0 + part * across).round();
            let row = (from.1 + part * down).round();
            self.set((column, row), arrow);
        }
        self.set(from, '○');
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;
    use ide::roofline::Point;

    use super::*;

    fn point(flops_per_byte: f64, gflops: f64) -> Point {
        Point {
            kernel: "k".into(),
            roof: Roof {
                name: "made up".into(),
                gbps: 100.0,
                gflops: 3000.0,
            },
            flops_per_byte,
            gflops,
            is_measured: true,
        }
    }

    #[test]
    fn an_arrow_leads_from_before_to_after_under_the_roof() {
        let marks = [
            Mark {
                now: point(10.0, 300.0),
                before: Some(point(2.0, 30.0)),
            },
            Mark {
                now: point(50.0, 20.0),
                before: Some(point(50.0, 1000.0)),
            },
        ];
        expect![[r#"
            GFLOP/s
               10000 ┤
                     │
                     │                                  ··─────────────  made up
                     │                            ······
                1000 ┤                      ······             ○
                     │                ······                   ↓
                     │          ······      ↗↗1                ↓
                     │    ······        ↗↗↗↗                   ↓
                 100 ┤····          ↗↗↗↗                       ↓
                     │          ↗↗↗↗                           ↓
                     │       ○↗↗                               ↓
                     │                                         2
                  10 ┤
                     └┬───────────────────────┬───────────────────────┬
                      1                      10                      100
                                          FLOP per byte of DRAM traffic"#]]
        .assert_eq(plot(&marks).join("\n").trim_start());
    }
}
