//! Loops: round by round while their end is known, and otherwise with values that stand for every
//! round.

use std::rc::Rc;

use super::evaluate::Value;
use super::number::{Number, Unknown};
use super::prediction::Doubt;
use super::sets::{Combine, Set, Spread};
use super::warp::{Path, Paths, Runner};

/// The most rounds of a loop that are run one by one.
const MAX_ROUNDS: usize = 128;
/// A loop of no more steps in all, such as a reduction's, is still run round by round when longer
/// ones are not.
const SHORT_LOOP_STEPS: usize = 400;

impl Runner<'_> {
    pub fn repeat(&mut self, head: usize, mut entry: Path) -> Vec<(usize, Path)> {
        let mut exits = Paths::new();
        let steps_before_loop = self.evaluator.sets.steps;
        for round in 1.. {
            let choices = self.evaluator.sets.choice_count();
            let steps_before_round = self.evaluator.sets.steps;
            let mut leaving = self.region(Some(head), entry.clone());
            let sets = &self.evaluator.sets;
            let steps = sets.steps - steps_before_round;
            self.steps_in_rounds += if round > 1 { steps } else { 0 };
            let is_short = sets.steps - steps_before_loop < SHORT_LOOP_STEPS;
            let allowed = self.steps_for_rounds * if is_short { 2 } else { 1 };
            let can_go_on = round < MAX_ROUNDS && self.steps_in_rounds + steps < allowed;
            if leaving
                .get(&head)
                .is_some_and(|again| !can_go_on || sets.is_newer(again.active, choices))
            {
                leaving = self.all_rounds(head, entry, leaving);
            }
            let again = leaving.remove(&head);
            leaving
                .into_iter()
                .for_each(|(target, path)| self.join(&mut exits, target, path));
            let Some(again) = again else { break };
            entry = again;
        }
        exits.into_iter().collect()
    }

    /// Loosens the values at the head until a round leaves them as they are. Gives the paths out of
    /// the loop.
    fn all_rounds(&mut self, head: usize, entry: Path, mut leaving: Paths) -> Paths {
        let first_id = self.evaluator.arithmetic.next_id;
        let first_choice = self.evaluator.sets.choice_count();
        let statement = self.program.blocks[head].start;
        let mut values = entry.carried.to_vec();
        let mut is_loosened = vec![false; entry.carried.len()];
        let mut spread = None;
        let mut history = None;
        let mut doubt = Doubt::Value(statement);
        while let Some(again) = leaving.remove(&head) {
            let own_spread = Some(self.spread_among(leaving.values().chain([&again])));
            let mut is_stable = own_spread <= spread;
            spread = spread.max(own_spread);
            self.at(statement, entry.active);
            self.evaluator.sets.steps += values.len();
            for ((value, is_loosened), next) in values
                .iter_mut()
                .zip(&mut is_loosened)
                .zip(again.carried.iter())
            {
                if let Some(looser) =
                    self.loosen((value, entry.active), (next, again.active), *is_loosened)
                {
                    *value = looser;
                    *is_loosened = true;
                    is_stable = false;
                }
            }
            if is_stable {
                break;
            }
            let sets = &self.evaluator.sets;
            if again.active != entry.active {
                history = Some(sets.summary(again.active).context).filter(|&context| context != 0);
                doubt = sets.doubt(again.active).unwrap_or(doubt);
            }
            let is_running =
                self.evaluator
                    .choose(spread.unwrap_or(Spread::Freely), history, doubt);
            let active = self
                .evaluator
                .sets
                .combine(Combine::And, entry.active, is_running);
            leaving = self.region(
                Some(head),
                Path {
                    active,
                    carried: Rc::new(values.clone()),
                },
            );
        }

        // In the end every lane takes one of the exits, and lanes that left in different rounds
        // share no unknown.
        let spread = spread
            .unwrap_or(Spread::Freely)
            .max(self.spread_among(leaving.values()));
        let mut rest = entry.active;
        let last = leaving.keys().next_back().copied();
        self.at(statement, entry.active);
        for (&target, path) in &mut leaving {
            let takes = if Some(target) == last {
                Set::ALL
            } else {
                self.evaluator.choose(spread, history, doubt)
            };
            (path.active, rest) = self.evaluator.sets.divide(rest, takes);
            if spread == Spread::Never {
                continue;
            }
            for value in Rc::make_mut(&mut path.carried) {
                let is_from_loop = match value {
                    Value::Number(number) => number.id() > Some(first_id),
                    Value::Predicate(set) => self.evaluator.sets.is_newer(*set, first_choice),
                    _ => false,
                };
                match value {
                    _ if !is_from_loop => {}
                    Value::Number(number) if spread == Spread::AtBound => {
                        *number = number.clone().for_whole_warps()
                    }
                    _ => *value = Value::Varying(doubt),
                }
            }
        }
        leaving
    }

    /// A value that covers the next round's too, unless `old` does.
    fn loosen(
        &mut self,
        (old, entry): (&Value, Set),
        (new, again): (&Value, Set),
        is_loose: bool,
    ) -> Option<Value> {
        let evaluator = &mut self.evaluator;
        let doubt = Doubt::Value(evaluator.arithmetic.statement);
        match (old, new) {
            (Value::Varying(_), _) | (_, Value::Undefined) => None,
            _ if old == new => None,
            (_, Value::Varying(_)) => Some(new.clone()),
            (Value::Number(old), Value::Number(new)) => {
                let entry = evaluator.sets.summary(entry).lanes;
                let again = evaluator.sets.summary(again).lanes;
                evaluator.arithmetic.history = 0;
                let Some(mut either) = evaluator.arithmetic.either((old, entry), (new, again))
                else {
                    return Some(Value::Varying(doubt));
                };
                // What changes by constants keeps its kind. What is halved or doubled is no bound
                // of an array.
                let counts = old.id() == new.id();
                let is_size = counts && old.is_size();
                let is_counter = counts && old.unknown.is_none_or(|old| old.is_counter);
                either.unknown = either.unknown.map(|unknown| Unknown {
                    is_size,
                    is_counter,
                    ..unknown
                });
                (!is_loose || knowledge(old) != knowledge(&either)).then_some(Value::Number(either))
            }
            (Value::Undefined, Value::Number(new)) => {
                let lanes = evaluator.sets.summary(again).lanes;
                evaluator
                    .arithmetic
                    .either((new, lanes), (new, lanes))
                    .map(Value::Number)
            }
            _ => {
                let mut is_uniform = |value: &Value, active| {
                    evaluator.arithmetic.live = evaluator.sets.summary(active).lanes;
                    let predicate =
                        (*value != Value::Undefined).then(|| evaluator.predicate(value));
                    predicate.is_none_or(|predicate| {
                        evaluator.spread_of(predicate, active) == Spread::Never
                    })
                };
                if !(is_uniform(old, entry) && is_uniform(new, again)) {
                    return Some(Value::Varying(doubt));
                }
                let is_covered = is_loose && matches!(old, Value::Predicate(_));
                (!is_covered)
                    .then(|| Value::Predicate(evaluator.choose(Spread::Never, None, doubt)))
            }
        }
    }

    fn spread_among<'p>(&mut self, paths: impl Iterator<Item = &'p Path>) -> Spread {
        let sets = &mut self.evaluator.sets;
        let mut earlier = Set::NONE;
        paths.fold(Spread::Never, |spread, path| {
            let own = sets.spread(earlier, path.active);
            earlier = sets.combine(Combine::Or, earlier, path.active);
            spread.max(own)
        })
    }
}

/// What is known of a number's unknown, apart from which one it is.
fn knowledge(number: &Number) -> Option<Unknown> {
    number.unknown.map(|unknown| Unknown {
        id: 0,
        history: 0,
        origin: 0,
        rows: unknown.rows.and(Some(0)),
        ..unknown
    })
}
