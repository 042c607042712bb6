//! Lanes that lie in different rows of an array whose row length is known only at run time.

use super::arithmetic::{Arithmetic, Outcome, Rows};
use super::fingerprint::fingerprint;
use super::number::{Number, Unknown};
use super::prediction::Doubt;

impl Arithmetic {
    pub fn rows_of(&self, number: &Number) -> Option<&Rows> {
        Some(&self.rows[number.unknown?.rows? as usize])
    }

    pub fn doubt_of(&self, number: &Number) -> Doubt {
        self.rows_of(number)
            .map_or(number.doubt(), |rows| Doubt::Stride(rows.origin))
    }

    /// `index` differs between lanes, and `stride` is an unknown that they share.
    pub fn multiply_by_stride(&mut self, index: &Number, stride: &Number) -> Outcome {
        if !stride.is_size() {
            return Err(Doubt::Stride(stride.origin()));
        }
        let constant = stride.offsets.first(self.live);
        let index_zeros = index.offsets.zeros(self.live);
        let stride_zeros = constant.trailing_zeros();
        let of_stride = stride.alignment().min(stride_zeros);
        let alignment = index.alignment().min(index_zeros) + of_stride;
        let assumed = index.assumed().min(index_zeros) + stride.assumed().min(stride_zeros);
        let rows = self.keep_rows(Rows {
            stride: fingerprint((stride.id(), constant)),
            origin: stride.origin(),
            multiples: index.offsets.map(|offset| offset.wrapping_shl(of_stride)),
        });
        let is_natural = self.is_natural(index) && self.is_natural(stride);
        Ok(Unknown {
            rows,
            is_natural,
            ..self.derived(alignment, &[index, stride]).assuming(assumed)
        }
        .into())
    }

    pub fn add_rows(&mut self, a: Option<u32>, b: Option<u32>) -> Result<Option<u32>, Doubt> {
        let (Some(first), Some(second)) = (a, b) else {
            return Ok(a.or(b));
        };
        let first = &self.rows[first as usize];
        let second = &self.rows[second as usize];
        if first.stride != second.stride {
            return Err(Doubt::Stride(first.origin));
        }
        let multiples = first.multiples.zip(&second.multiples, i64::wrapping_add);
        Ok(self.keep_rows(Rows {
            multiples,
            ..*first
        }))
    }

    pub fn scale_rows(&mut self, rows: Option<u32>, factor: i64) -> Option<u32> {
        let rows = &self.rows[rows? as usize];
        let multiples = rows.multiples.map(|multiple| multiple.wrapping_mul(factor));
        self.keep_rows(Rows { multiples, ..*rows })
    }

    /// The rows of a number that can be either. Both must spread their lanes alike.
    pub fn either_rows(
        &mut self,
        (a, a_lanes): (&Number, u32),
        (b, b_lanes): (&Number, u32),
    ) -> Result<Option<u32>, Doubt> {
        let (first, second) = match (self.rows_of(a), self.rows_of(b)) {
            (None, None) => return Ok(None),
            (Some(first), Some(second)) => (first, second),
            (Some(rows), None) | (None, Some(rows)) => return Err(Doubt::Stride(rows.origin)),
        };
        let gaps = first.multiples.zip(&second.multiples, i64::wrapping_sub);
        let gap = gaps
            .uniform(a_lanes & b_lanes)
            .ok_or(Doubt::Stride(first.origin))?;
        let multiples = first.multiples.select(
            a_lanes,
            &second.multiples.map(|multiple| multiple.wrapping_add(gap)),
        );
        let stride = if first.stride == second.stride {
            first.stride
        } else {
            fingerprint(self.next_id)
        };
        let rows = Rows {
            stride,
            origin: first.origin,
            multiples,
        };
        self.live = a_lanes | b_lanes;
        Ok(self.keep_rows(rows))
    }

    /// `None` where all lanes are in one row.
    fn keep_rows(&mut self, rows: Rows) -> Option<u32> {
        if rows.multiples.uniform(self.live).is_some() {
            return None;
        }
        self.rows.push(rows);
        Some(self.rows.len() as u32 - 1)
    }
}
