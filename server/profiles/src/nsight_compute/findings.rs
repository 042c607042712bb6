//! The results of Nsight Compute's own rules.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::wire::{self, Marker, Rule, RuleMessage};
use crate::{RuleResult, Speedup, SpeedupScope};

/// In percent. Rules also report gains of a thousandth of a percent.
const MIN_SPEEDUP: f64 = 1.0;

/// The weightiest first: by the estimate for the whole kernel, then by that for one unit, then as
/// stored.
pub fn results(rules: &[Rule]) -> Vec<RuleResult> {
    let mut found = Vec::new();
    for rule in rules {
        for item in rule.body.iter().flat_map(|body| &body.items) {
            let Some(message) = &item.message else {
                continue;
            };
            let speedup = item
                .speedup
                .as_ref()
                .filter(|speedup| speedup.percent.is_finite())
                .map(|speedup| {
                    let is_global = speedup.kind == wire::Speedup::GLOBAL;
                    let scope = if is_global {
                        SpeedupScope::Global
                    } else {
                        SpeedupScope::Local
                    };
                    Speedup {
                        percent: speedup.percent,
                        scope,
                    }
                });
            if matches!(
                message.kind,
                RuleMessage::WARNING | RuleMessage::OPTIMIZATION
            ) && speedup.is_none_or(|speedup| speedup.percent >= MIN_SPEEDUP)
            {
                found.push(RuleResult {
                    title: label(rule, message),
                    text: plain(&message.text),
                    speedup,
                });
            }
        }
    }
    let weight = |speedup: Speedup| (speedup.scope, (speedup.percent * 100.0) as u64);
    found.sort_by_key(|result| std::cmp::Reverse(result.speedup.map(weight)));
    // Old versions repeat a rule's message for each instruction.
    let is_repeated = |later: &RuleResult, earlier: &RuleResult| {
        later.title == earlier.title
            && later
                .text
                .split(' ')
                .take(3)
                .eq(earlier.text.split(' ').take(3))
    };
    found.dedup_by(|later, earlier| is_repeated(later, earlier));
    found
}

/// The instruction addresses that rules point at, with the rules' titles.
pub fn markers(rules: &[Rule]) -> Vec<(u64, Arc<str>)> {
    let of_rule = |rule: &Rule| {
        let title: Arc<str> = wire::text(&rule.title).into();
        let markers = rule
            .markers
            .iter()
            .filter(|marker| marker.kind == Marker::AT_ADDRESS);
        markers
            .map(|marker| (marker.address, title.clone()))
            .collect::<Vec<_>>()
    };
    rules.iter().flat_map(of_rule).collect()
}

fn label(rule: &Rule, message: &RuleMessage) -> String {
    match (plain(&rule.title), plain(&message.name)) {
        (title, name) if name.is_empty() => title,
        // Some versions name a message by an identifier, as in `long_scoreboard`.
        (title, name) if name.starts_with(char::is_lowercase) => {
            format!("{title}, {}", name.replace('_', " "))
        }
        (_, name) => name,
    }
}

/// On one line, with each link as its text.
fn plain(text: &[u8]) -> String {
    static LINK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("@url:([^:@]*):[^@]*@|@[a-z]+:[^:@]*:([^@]*)@|@[a-z]+:([^:@]*)@").unwrap()
    });
    let text = String::from_utf8_lossy(text);
    let text = if text.contains('@') {
        LINK.replace_all(&text, "$1$2$3")
    } else {
        text.clone()
    };
    text.split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|w| !w.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}
