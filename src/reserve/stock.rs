//! The blocks that a sidecar holds in one lane of a counter.

use std::collections::VecDeque;

use crate::pool::Shard;

/// `count` values, `stride` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub first: u64,
    pub count: u64,
    pub stride: u64,
}

impl Block {
    /// The values of `shard` in `start..end`.
    pub fn within(start: u64, end: u64, shard: Shard) -> Self {
        let (first, stride) = (shard.first_from(start), shard.stride());
        Self { first, count: end.saturating_sub(first).div_ceil(stride), stride }
    }

    pub fn values(self) -> impl Iterator<Item = u64> {
        (0..self.count).map(move |index| self.first + index * self.stride)
    }

    pub fn last(self) -> u64 {
        self.first + self.count.saturating_sub(1) * self.stride
    }

    fn split_off(&mut self, most: u64) -> Self {
        let front = Self { count: most.min(self.count), ..*self };
        self.first += front.count * self.stride;
        self.count -= front.count;
        front
    }
}

#[derive(Debug, Default)]
pub struct Stock {
    blocks: VecDeque<Block>,
    held: u64,
    /// The end of the last block that a reply confirmed. The counter must never be below it.
    pub confirmed_end: u64,
    /// The shard's values that were not yet reserved, when last seen.
    pub unreserved: Option<u64>,
}

impl Stock {
    pub fn held(&self) -> u64 {
        self.held
    }

    pub fn add(&mut self, block: Block) {
        self.held += block.count;
        self.blocks.push_back(block);
    }

    /// Takes `count` values, or all that there are.
    #[inline]
    pub fn take(&mut self, mut count: u64, mut emit: impl FnMut(Block)) {
        while let Some(front) = self.blocks.front_mut().filter(|_| count > 0) {
            let taken = front.split_off(count);
            if front.count == 0 {
                self.blocks.pop_front();
            }
            self.held -= taken.count;
            count -= taken.count;
            emit(taken);
        }
    }

    pub fn drop_below(&mut self, minimum: u64) {
        let below = |block: &Block| minimum.saturating_sub(block.first).div_ceil(block.stride).min(block.count);
        self.take(self.blocks.iter().map(below).sum(), drop);
    }
}

/// A thousandth of what is left, so that pods that come and go cannot waste a small space.
pub fn largest_block(unreserved: u64) -> u64 {
    (unreserved / 1000).max(1)
}
