//! Swaps the roles of `threadIdx.x` and `threadIdx.y`.
//!
//! Each block keeps its work, and only deals it out to its threads in another order.

use super::buffers::Launched;
use super::expression::{callee, is_field};
use super::file::{Edit, Function, Obstacle};
use crate::tree::{first_line, parts};

impl Function<'_> {
    /// For a block that is as wide as it is high.
    pub fn swap_threads(&self) -> Result<Vec<Edit>, Obstacle> {
        self.swap_axes("threadIdx")
    }

    /// For a block of another shape, with one layer. The launches must be in the kernel's file.
    pub fn swap_threads_and_block(&self, launches: &[Launched]) -> Result<Vec<Edit>, Obstacle> {
        let mut edits = self.swap_threads()?;
        edits.extend(self.swap_axes("blockDim")?);
        let file = self.file;
        for launch in launches {
            let block = launch.shape().and_then(|shape| shape.get(1).copied());
            let block = block
                .filter(|_| std::ptr::eq(launch.file.text, file.text))
                .ok_or(Obstacle::HiddenLaunch)?;
            let sides = block.child_by_field_name("arguments").map(parts);
            match sides.as_deref() {
                Some(&[x, y, ..]) if callee(file, block) == "dim3" => {
                    edits.push(Edit::replace(x, file.text(y)));
                    edits.push(Edit::replace(y, file.text(x)));
                }
                // The grid is often worked out from the variable, so that stays as it is.
                _ if block.kind() == "identifier" => {
                    let name = file.text(block);
                    edits.push(Edit::replace(block, format!("dim3({name}.y, {name}.x)")));
                }
                _ => return Err(Obstacle::HiddenLaunch),
            }
        }
        Ok(edits)
    }

    fn swap_axes(&self, name: &str) -> Result<Vec<Edit>, Obstacle> {
        let mut edits = Vec::new();
        for mention in self.file.mentions(self.node, name) {
            let member = mention.parent().filter(|_| is_field(mention, "argument"));
            let axis = member.and_then(|it| it.child_by_field_name("field"));
            let axis = axis.ok_or(Obstacle::OtherUse(first_line(mention)))?;
            match self.file.text(axis) {
                "x" => edits.push(Edit::replace(axis, "y")),
                "y" => edits.push(Edit::replace(axis, "x")),
                _ => {}
            }
        }
        Ok(edits)
    }
}
