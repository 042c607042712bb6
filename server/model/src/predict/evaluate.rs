//! What one instruction does to the values of one warp.

use super::arithmetic::Arithmetic;
use super::fingerprint::fingerprint;
use super::lanes::{Lanes, lanes_of};
use super::number::{Base, Bitwise, Number, Unknown};
use super::operation::Operation;
use super::prediction::Doubt;
use super::sets::{Choice, Combine, Condition, Set, Sets, Spread};
use super::shapes::RareEdges;
use crate::code::{self, Shuffle, Space};
use crate::dry_run::shuffle_source;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    Undefined,
    Number(Number),
    Predicate(Set),
    /// Any value in each lane.
    Varying(Doubt),
}

pub struct Evaluator {
    pub sets: Sets,
    pub arithmetic: Arithmetic,
    pub warp: u32,
    pub rare_edges: RareEdges,
    /// How many choices each statement has made, which tells the rounds of a loop apart.
    pub choices_made: Vec<u32>,
    /// Kept to save allocations.
    pub numbers: Vec<Number>,
}

impl Evaluator {
    pub fn evaluate(&mut self, operation: Operation, operands: &[Value], active: Set) -> Value {
        let live = self.arithmetic.live;
        let history = |value: &Value| match value {
            Value::Number(number) => number.history(live),
            _ => u64::from(self.warp),
        };
        if let (Operation::Move, [value]) = (operation, operands) {
            return value.clone();
        }
        self.arithmetic.history = operands
            .iter()
            .fold(0, |all, value| fingerprint((all, history(value))))
            as u32;
        match (operation, operands) {
            (Operation::Select, [a, b, predicate]) => {
                let predicate = self.predicate(predicate);
                let (yes, no) = self.sets.divide(active, predicate);
                self.merge((a, yes), (b, no))
            }
            (Operation::Integer(..) | Operation::SignOfEither(_), _) => self
                .integer(operation, operands)
                .or_else(|doubt| self.pure(operands, active).or(Err(doubt)))
                .into(),
            (Operation::Logic(how), [a, b]) => {
                let a = self.predicate(a);
                let b = self.predicate(b);
                Value::Predicate(self.logic(how, a, b))
            }
            (Operation::Not, [a]) => self.not(a),
            (Operation::Compare(how, of), [a, b]) => {
                Value::Predicate(match (self.address(a), self.address(b)) {
                    (Ok(a), Ok(b)) if !of.is_float() => self.compare(how, of, &a, &b),
                    _ => {
                        let result = self.pure(operands, active).into();
                        self.predicate(&result)
                    }
                })
            }
            (Operation::ToAddress(base), [address]) => self
                .address(address)
                .map(|address| address.pointing_into(base))
                .into(),
            (Operation::Load(space, bytes), [address]) => self.load(space, bytes, address),
            (Operation::Shuffle(how), [value, lane, limits]) => {
                self.shuffle(how, value, lane, limits).0
            }
            (Operation::ShuffleInRange(how), [value, lane, limits]) => {
                self.shuffle(how, value, lane, limits).1
            }
            (Operation::ActiveLanes, _) if self.sets.summary(active).is_all_or_none => {
                Value::Number(i64::from(live as i32).into())
            }
            (Operation::Pure, _) => self.pure(operands, active).into(),
            (Operation::Collective | Operation::ActiveLanes, _) => self.warp_wide(),
            _ => self.opaque(),
        }
    }

    /// The value where two sets of lanes come together, each with its own.
    pub fn merge(&mut self, (a, a_set): (&Value, Set), (b, b_set): (&Value, Set)) -> Value {
        let a_lanes = self.sets.summary(a_set).lanes;
        let b_lanes = self.sets.summary(b_set).lanes;
        match (a, b) {
            _ if b_lanes == 0 || a == b => a.clone(),
            _ if a_lanes == 0 => b.clone(),
            (Value::Undefined, value) | (value, Value::Undefined) => value.clone(),
            (Value::Predicate(_), _) | (_, Value::Predicate(_)) => {
                self.arithmetic.live = a_lanes;
                let a = self.predicate(a);
                self.arithmetic.live = b_lanes;
                let b = self.predicate(b);
                let a = self.logic(Bitwise::And, a, a_set);
                let b = self.logic(Bitwise::And, b, b_set);
                Value::Predicate(self.logic(Bitwise::Or, a, b))
            }
            (varying @ Value::Varying(_), _) | (_, varying @ Value::Varying(_)) => varying.clone(),
            (Value::Number(a), Value::Number(b)) => {
                let is_same_base = a.id() == b.id() && a.base() == b.base();
                if is_same_base
                    && lanes_of(a_lanes & b_lanes)
                        .all(|lane| a.offsets.get(lane) == b.offsets.get(lane))
                {
                    let unknown = a.unknown.zip(b.unknown).map(|(a, b)| Unknown {
                        is_natural: a.is_natural && b.is_natural,
                        needs_whole_warp: a.needs_whole_warp || b.needs_whole_warp,
                        ..a
                    });
                    return Value::Number(Number {
                        offsets: a.offsets.select(a_lanes, &b.offsets),
                        unknown,
                    });
                }
                self.arithmetic.history = self.sets.summary(a_set).context as u32;
                let either = match self.sets.spread(a_set, b_set) {
                    Spread::Never => self.arithmetic.either((a, a_lanes), (b, b_lanes)),
                    Spread::AtBound => self
                        .usual_index((a, a_set), b_set)
                        .or_else(|| self.usual_index((b, b_set), a_set))
                        .or_else(|| self.arithmetic.either((a, a_lanes), (b, b_lanes)))
                        .map(Number::for_whole_warps),
                    Spread::Freely => None,
                };
                either
                    .ok_or_else(|| {
                        self.sets
                            .doubt(a_set)
                            .unwrap_or(Doubt::Value(a.origin().max(b.origin())))
                    })
                    .into()
            }
        }
    }

    /// As in `i < n ? i : 0`, where a usual warp has no lane in the other set.
    fn usual_index(&mut self, (index, own): (&Number, Set), other: Set) -> Option<Number> {
        self.arithmetic.live = self.sets.summary(own).lanes;
        let covers_other = self.sets.summary(other).lanes & !self.arithmetic.live == 0;
        let is_index = index.unknown.is_some() && !self.arithmetic.is_uniform(index);
        (is_index && covers_other && self.sets.usual(other) == Set::NONE).then(|| index.clone())
    }

    /// In a launch of a few threads the arrays are small, and their rows of any length.
    pub fn are_strides_round(&self) -> bool {
        self.rare_edges != RareEdges::None
    }

    /// With one unknown that all lanes share.
    pub fn number(&mut self, value: &Value) -> Result<Number, Doubt> {
        let number = self.address(value)?;
        if number.has_rows() {
            Err(self.arithmetic.doubt_of(&number))
        } else {
            Ok(number)
        }
    }

    /// Its lanes may lie in different rows.
    pub fn address(&mut self, value: &Value) -> Result<Number, Doubt> {
        match value {
            Value::Number(number) => Ok(number.clone()),
            // One lane cannot disagree with itself.
            Value::Varying(_) if self.arithmetic.live.count_ones() == 1 => {
                Ok(self.warp_unknown().into())
            }
            Value::Varying(doubt) => Err(*doubt),
            _ => Err(Doubt::Value(self.arithmetic.statement)),
        }
    }

    pub fn predicate(&mut self, value: &Value) -> Set {
        if let Value::Predicate(set) = value {
            return *set;
        }
        match self.number(value) {
            Ok(number) => {
                let is_zero = self.is_zero(&number);
                self.sets.not(is_zero)
            }
            Err(doubt) => self.choose(Spread::Freely, None, doubt),
        }
    }

    pub fn not(&mut self, value: &Value) -> Value {
        let predicate = self.predicate(value);
        Value::Predicate(self.sets.not(predicate))
    }

    /// A new run-time choice. Without a `history` to compare, each warp makes its own.
    pub fn choose(&mut self, spread: Spread, history: Option<u64>, doubt: Doubt) -> Set {
        self.choose_as(Condition::Other, spread, history, doubt)
    }

    pub fn choose_as(
        &mut self,
        condition: Condition,
        spread: Spread,
        history: Option<u64>,
        doubt: Doubt,
    ) -> Set {
        let statement = self.arithmetic.statement;
        let round = &mut self.choices_made[statement as usize];
        *round += 1;
        let identity = fingerprint((
            statement,
            *round,
            match history {
                Some(history) if spread < Spread::Freely => Ok(history),
                _ => Err(self.warp),
            },
        ));
        self.sets.choose(Choice {
            condition,
            spread,
            identity,
            doubt,
        })
    }

    pub fn spread_of(&mut self, predicate: Set, active: Set) -> Spread {
        let (yes, no) = self.sets.divide(active, predicate);
        self.sets.spread(yes, no)
    }

    fn integer(&mut self, operation: Operation, operands: &[Value]) -> Result<Number, Doubt> {
        let (how, of) = match operation {
            Operation::Integer(how, of) => (how, of),
            Operation::SignOfEither(of) => (code::Operation::OR, of),
            _ => return Err(Doubt::Value(self.arithmetic.statement)),
        };
        let mut numbers = std::mem::take(&mut self.numbers);
        numbers.clear();
        for operand in operands {
            numbers.push(self.address(operand)?);
        }
        let exact = self.arithmetic.integer(how, of, &numbers);
        let is_uniform = || {
            numbers
                .iter()
                .all(|number| self.arithmetic.is_uniform(number))
        };
        let result = match exact {
            Err(doubt) if !is_uniform() => self.in_whole_warps(operation, &numbers).ok_or(doubt),
            // A known number cannot say that it holds only for whole warps.
            Ok(Number { unknown: None, .. })
                if numbers.iter().any(Number::needs_whole_warp) && !is_uniform() =>
            {
                Err(Doubt::Value(self.arithmetic.statement))
            }
            _ => exact,
        };
        self.numbers = numbers;
        result
    }

    fn logic(&mut self, how: Bitwise, a: Set, b: Set) -> Set {
        let how = match how {
            Bitwise::And => Combine::And,
            Bitwise::Or => Combine::Or,
            Bitwise::Xor => Combine::Xor,
        };
        self.sets.combine(how, a, b)
    }

    fn load(&mut self, space: Space, bytes: u32, address: &Value) -> Value {
        let Value::Number(address) = address else {
            return self.opaque();
        };
        let is_uniform = self.arithmetic.is_uniform(address);
        let unknown = Unknown {
            needs_whole_warp: address.needs_whole_warp(),
            ..self.arithmetic.unknown(0)
        };
        let unknown = match (space, address.base()) {
            _ if !is_uniform => return self.opaque(),
            (Space::Parameter | Space::Generic, Base::Arguments) if bytes == 8 => Unknown {
                base: Base::Parameter,
                alignment: 63,
                assumed: 63,
                is_size: true,
                ..unknown
            },
            (Space::Parameter | Space::Generic, Base::Arguments) | (Space::Constant, _) => {
                Unknown {
                    is_size: true,
                    ..unknown
                }
            }
            // Each lane has its own local memory, and its own parameters of a call.
            (Space::Local | Space::Parameter, _) | (Space::Generic, Base::None) => {
                return self.opaque();
            }
            _ => unknown,
        };
        Value::Number(unknown.into())
    }

    /// The value, and whether its lane is in range.
    fn shuffle(
        &mut self,
        how: Shuffle,
        value: &Value,
        lane: &Value,
        limits: &Value,
    ) -> (Value, Value) {
        let live = self.arithmetic.live;
        let limits = self.number(limits).ok();
        let (Ok(lane), Some(limits)) = (
            self.number(lane),
            limits.and_then(|limits| self.arithmetic.constant(&limits)),
        ) else {
            return (self.opaque(), self.opaque());
        };
        let is_broadcast =
            how == Shuffle::Index && limits & 0x1f1f == 31 && lane.offsets.uniform(live).is_some();
        // The lane that is read, or -1 where that lies outside the segment.
        let sources = Lanes::from_fn(|own| {
            shuffle_source(how, own, lane.offsets.get(own) as u64, limits as u64)
                .map_or(-1, |it| it as i64)
        });
        let is_known = lane.unknown.is_none();
        let reads_live_lanes =
            is_known && sources.all(live, |source| source < 0 || live >> source & 1 == 1);
        let result = match value {
            Value::Number(number) if reads_live_lanes && !number.has_rows() => {
                let offsets = Lanes::from_fn(|own| {
                    number
                        .offsets
                        .get(sources.get(own).try_into().unwrap_or(own))
                });
                Value::Number(Number { offsets, ..*number })
            }
            _ if is_broadcast => self.warp_wide(),
            Value::Varying(_) => value.clone(),
            _ => self.opaque(),
        };
        (
            result,
            if is_known {
                Value::Predicate(Set::Mask(sources.mask(|source| source >= 0)))
            } else {
                self.opaque()
            },
        )
    }

    /// The result of any function of the operands.
    fn pure(&mut self, operands: &[Value], active: Set) -> Result<Number, Doubt> {
        let doubt = Doubt::Value(self.arithmetic.statement);
        let mut numbers = Vec::new();
        for operand in operands {
            match operand {
                Value::Predicate(set) if self.spread_of(*set, active) == Spread::Never => {}
                _ => numbers.push(self.number(operand)?),
            }
        }
        let is_uniform = numbers
            .iter()
            .all(|number| number.offsets.uniform(self.arithmetic.live).is_some());
        is_uniform
            .then(|| self.arithmetic.derived(0, &Vec::from_iter(&numbers)).into())
            .ok_or(doubt)
    }

    fn warp_wide(&mut self) -> Value {
        Value::Number(self.warp_unknown().into())
    }

    fn warp_unknown(&mut self) -> Unknown {
        Unknown {
            history: fingerprint(self.warp) as u32,
            ..self.arithmetic.unknown(0)
        }
    }

    fn opaque(&self) -> Value {
        Value::Varying(Doubt::Value(self.arithmetic.statement))
    }
}

impl From<Result<Number, Doubt>> for Value {
    fn from(outcome: Result<Number, Doubt>) -> Self {
        outcome.map_or_else(Self::Varying, Self::Number)
    }
}
