//! Numbers and users' text as they are shown.

use std::borrow::Cow;

use base::{Limiter, Line, file_name, names};
use ptx::Space;

pub use base::text::{list, shortened};

/// As in `12k` and `1.5M`.
pub fn count(count: u64) -> String {
    scaled(count as f64, 1000.0, &["", "k", "M", "G", "T", "P", "E"])
}

pub fn bytes(bytes: u64) -> String {
    scaled(
        bytes as f64,
        1024.0,
        &[" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"],
    )
}

pub fn duration(nanoseconds: u64) -> String {
    let (value, unit) = in_unit(nanoseconds as f64, 1000.0, &["ns", "µs", "ms", "s"]);
    format!(
        "{} {unit}",
        trimmed(
            value,
            if value < 10.0 {
                2
            } else {
                usize::from(value < 100.0)
            }
        )
    )
}

/// In full, as in `1,491,586`.
pub fn grouped(number: u64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", grouped(number / 1000), number % 1000)
    }
}

/// One decimal below 10, none from there on.
pub fn short(value: f64) -> String {
    trimmed(value, usize::from(value < 10.0))
}

/// For a fraction from 0 to 1.
pub fn share(fraction: f64) -> String {
    if fraction > 0.0 && fraction < 0.005 {
        "<1%".into()
    } else {
        format!("{:.0}%", fraction * 100.0)
    }
}

/// For a figure from 0 to 100.
pub fn percent(percent: f64) -> String {
    format!("{}%", trimmed(percent, 1))
}

/// As in `1 block` and `2 blocks`.
pub fn counted(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(count),
        if count == 1 { "" } else { "s" }
    )
}

/// As in `a 4` and `an 8`, for a number below 1,000.
pub fn with_article(number: &str) -> String {
    let starts_with_vowel = number.starts_with('8') || matches!(number, "11" | "18");
    format!("{} {number}", if starts_with_vowel { "an" } else { "a" })
}

/// As in `tour.cu:20`.
pub fn source_line(path: &str, line: Line) -> String {
    format!("{}:{line}", printable(file_name(path)))
}

/// As in `256` and `16×16`.
pub fn shape(sides: [u64; 3]) -> String {
    let used = sides.iter().rposition(|&side| side > 1).unwrap_or(0);
    sides[..=used]
        .iter()
        .map(u64::to_string)
        .collect::<Vec<_>>()
        .join("×")
}

pub fn limiters(limiters: &[Limiter]) -> String {
    list(limiters.iter().map(|limiter| match limiter {
        Limiter::Blocks => "blocks per SM",
        Limiter::Registers => "registers",
        Limiter::SharedMemory => "shared memory",
        Limiter::Warps => "warps per SM",
        Limiter::Barriers => "barriers",
    }))
}

pub fn load(space: Option<Space>) -> &'static str {
    match space {
        Some(Space::Global) => "global load",
        Some(Space::Shared) => "shared load",
        Some(Space::Local) => "local load",
        Some(Space::Texture) => "texture load",
        Some(Space::Constant | Space::Parameter) => "constant load",
        Some(Space::Generic) | None => "load",
    }
}

/// What a warp is doing when Nsight Compute gives this stall reason.
pub fn stall(reason: &str) -> String {
    let plain = match reason {
        "barrier" => "waits at a barrier",
        "branch_resolving" => "resolves a branch",
        "dispatch_stall" => "dispatch is held",
        "drain" => "drains stores before exit",
        "imc_miss" => "constant cache miss",
        "lg_throttle" => "global memory queue full",
        "long_scoreboard" => "waits for memory",
        "math_pipe_throttle" => "math pipe busy",
        "membar" => "waits at a memory fence",
        "mio_throttle" => "shared or SFU queue full",
        "no_instructions" | "no_instruction" => "waits for instruction fetch",
        "not_selected" => "ready, another warp issues",
        "selected" => "issuing",
        "short_scoreboard" => "waits for shared memory or SFU",
        "sleeping" => "sleeping",
        "tex_throttle" => "texture or FP64 queue full",
        "wait" => "fixed latency",
        "warpgroup_arrive" | "gmma" => "waits for the warpgroup's MMA",
        other => return printable(&other.replace('_', " ")),
    };
    plain.into()
}

/// On one line, without control characters, which could command a terminal.
pub fn printable(text: &str) -> String {
    escaped(&text.split_whitespace().collect::<Vec<_>>().join(" "))
        .replace(char::is_control, "\u{fffd}")
}

/// With C1 controls and changes of writing direction spelled as in JSON. They can make a line read
/// as another.
pub fn escaped(text: &str) -> Cow<'_, str> {
    let is_hidden = |c| matches!(c, '\u{80}'..='\u{9f}' | '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if text.is_ascii() || !text.contains(is_hidden) {
        return text.into();
    }
    text.chars()
        .map(|c| {
            if is_hidden(c) {
                format!("\\u{:04x}", u32::from(c))
            } else {
                c.into()
            }
        })
        .collect()
}

/// A kernel's name without its parameters, in about this many characters.
pub fn kernel_name(symbol: &str, characters: usize) -> String {
    printable(&names::abbreviated(&names::short_name(symbol), characters))
}

/// With which of Triton's configurations it is, as in `matmul · tile 64×64`.
pub fn build_name(symbol: &str, configuration: Option<&str>, characters: usize) -> String {
    let name = kernel_name(symbol, characters);
    match configuration {
        Some(configuration) => format!("{name} · {}", printable(configuration)),
        None => name,
    }
}

/// A Markdown code span that no backtick in the text can end.
pub fn code(text: &str) -> String {
    let text = printable(text);
    let fence = "`".repeat(longest_backtick_run(&text) + 1);
    let padding = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

pub fn code_block(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}

/// Prose that may hold users' text, as Markdown. Escapes are few, since some editors show them.
pub fn prose(text: &str) -> String {
    // Neovim reads two underscores before digits as emphasis, and shows `sm_90` as `sm90`.
    let numbers_after = |text: &str| {
        let is_number = |rest: &&str| rest.starts_with(|it: char| it.is_ascii_digit());
        text.split('_').skip(1).filter(is_number).count()
    };
    let hides_underscores = numbers_after(text) > 1;
    let is_markup = |word: &str| {
        word.contains(['`', '*', '[', '<', '&', '\\', '~'])
            || word.starts_with(['_', '#', '>'])
            || word.contains("(_")
            || word.contains("://")
    };
    printable(text)
        .split(' ')
        .map(|word| {
            if is_markup(word) {
                code(word)
            } else if hides_underscores && numbers_after(word) > 0 {
                let name = word.trim_end_matches([',', '.', ':']);
                code(name) + &word[name.len()..]
            } else {
                word.into()
            }
        })
        .collect::<Vec<_>>()
        .join(" ")
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|character| character != '`')
        .map(str::len)
        .max()
        .unwrap_or(0)
}

fn scaled(value: f64, step: f64, units: &[&str]) -> String {
    let (value, unit) = in_unit(value, step, units);
    format!("{}{unit}", short(value))
}

fn in_unit<'a>(value: f64, step: f64, units: &[&'a str]) -> (f64, &'a str) {
    match units {
        [_, larger @ ..] if !larger.is_empty() && value >= step - 0.5 => {
            in_unit(value / step, step, larger)
        }
        _ => (value, units[0]),
    }
}

fn trimmed(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$}");
    if decimals > 0 {
        text.trim_end_matches('0').trim_end_matches('.').into()
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_short() {
        assert_eq!(
            [count(999), count(12_288), count(999_999), count(u64::MAX)],
            ["999", "12k", "1M", "18E"]
        );
        assert_eq!(
            [
                bytes(0),
                bytes(1_887_436),
                duration(1_420_832),
                grouped(1_000_042)
            ],
            ["0 B", "1.8 MiB", "1.42 ms", "1,000,042"]
        );
        assert_eq!(
            [share(0.001), share(0.0), percent(37.5), percent(100.0)],
            ["<1%", "0%", "37.5%", "100%"]
        );
    }

    #[test]
    fn an_article_goes_by_the_sound() {
        assert_eq!(
            ["1.8", "8.5", "11", "16"].map(with_article),
            ["a 1.8", "an 8.5", "an 11", "a 16"]
        );
    }

    #[test]
    fn users_text_stays_text() {
        assert_eq!(code("a`b\n\x1b[2J"), "`` a`b \u{fffd}[2J ``");
        assert_eq!(printable("é\u{202e}b\u{9b}"), r"é\u202eb\u009b");
        assert_eq!(code_block("", "```"), "````\n```\n````");
        assert_eq!(prose("see ![x](y) <b> a_b"), "see `![x](y)` `<b>` a_b");
        assert_eq!(prose("on sm_90."), "on sm_90.");
        assert_eq!(prose("sm_90, not sm_75."), "`sm_90`, not `sm_75`.");
    }
}
