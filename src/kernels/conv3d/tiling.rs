//! Cutting a region into tiles.

use std::ops::Range;

/// A range on z, y and x.
pub(super) type Tile = [Range<usize>; 3];

pub(super) struct Tiling {
    region: Tile,
    sides: [usize; 3],
}

impl Tiling {
    /// Tiles with these `sides`, except at the far ends of `region`.
    pub(super) fn new(region: Tile, sides: [usize; 3]) -> Self {
        Self { region, sides }
    }

    /// Nearly equal tiles, whose sides are multiples of the `units` and about the `longest` at most.
    pub(super) fn even(region: Tile, longest: [usize; 3], units: [usize; 3]) -> Self {
        let side = |axis: usize| {
            let len = region[axis].len().max(1);
            len.div_ceil(len.div_ceil(longest[axis])).next_multiple_of(units[axis])
        };
        Self { sides: [0, 1, 2].map(side), region }
    }

    pub(super) fn len(&self) -> usize {
        self.counts().iter().product()
    }

    pub(super) fn tile(&self, number: usize) -> Tile {
        let [_, strips, columns] = self.counts();
        let place = [number / columns / strips, number / columns % strips, number % columns];
        [0, 1, 2].map(|axis| {
            let start = self.region[axis].start + place[axis] * self.sides[axis];
            start..self.region[axis].end.min(start + self.sides[axis])
        })
    }

    fn counts(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.region[axis].len().div_ceil(self.sides[axis]))
    }
}
