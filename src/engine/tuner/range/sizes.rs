//! Picking sizes in a range. Sizes are spread on a logarithmic scale, since it is their ratios that matter.

use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::base::range::{Axis, Range};

const MAX_AXES: usize = 3;
const MAX_SIZE: i64 = 1 << 40;
/// If a size breaks a constraint, this many sizes on each side, and multiples of numbers up to it, are tried.
const REACH: i64 = 64;

/// The binary logarithm of the size along each axis.
pub(super) type Position = Vec<f64>;

impl Axis {
    /// Refuses an axis that a user gave, if it cannot be tuned.
    pub(crate) fn check(&self) -> Result<()> {
        let Self { name, low, high } = self;
        let faults = [
            (low > high, "is reversed; write the smaller size first".into()),
            (low == high, "has only one size; make that a size of the problem".into()),
            (*low < 1, "must start at 1 or more".into()),
            (*high > MAX_SIZE, format!("is too large; it may go up to {MAX_SIZE}")),
        ];
        let fault = faults.into_iter().find_map(|(is_so, fault)| is_so.then_some(fault));
        fault.map_or(Ok(()), |fault: String| Err(Error::input(format!("the range of `{name}` {fault}"))))
    }

    /// The sizes at which code is most likely to go wrong, or `None` for a kind that this axis lacks: the largest prime,
    /// the smallest odd size, one more and one less than the roundest size, and the largest size.
    fn awkward(&self) -> [Option<i64>; 5] {
        let is_prime = |size: &i64| *size > 1 && (2..=size.isqrt()).all(|factor| size % factor != 0);
        let beside_round = |offset: i64| {
            let mut sizes = (1..=40).rev().map(|bits| ((self.high - offset) >> bits << bits) + offset);
            sizes.find(|&size| size > 1 && self.holds(size))
        };
        let odd = Some(self.low | 1).filter(|&size| self.holds(size));
        [(self.low..=self.high).rev().find(is_prime), odd, beside_round(1), beside_round(-1), Some(self.high)]
    }
}

impl Range {
    pub(crate) fn check(&self) -> Result<()> {
        if !(1..=MAX_AXES).contains(&self.0.len()) {
            return Err(Error::input(format!("a range has 1 to {MAX_AXES} sizes, not {}", self.0.len())));
        }
        self.0.iter().try_for_each(Axis::check)
    }

    /// The problem that a run starts with: `fixed` with small sizes that the kernel `allows`.
    pub(crate) fn start(&self, fixed: &Config, allows: &dyn Fn(&Config) -> bool) -> Result<Config> {
        if self.is_empty() {
            return Ok(fixed.clone());
        }
        let mut positions = [self.between(|_| 0.0)].into_iter().chain(self.scattered().take(8));
        positions.find_map(|position| self.near(&position, fixed, false, allows)).ok_or_else(|| {
            Error::input(format!("with {self}, no size was found at which the default meets the constraints"))
        })
    }

    /// The position that is a share of the way along each axis.
    pub(super) fn between(&self, share: impl Fn(usize) -> f64) -> Position {
        let ends = self.0.iter().map(|axis| [axis.low, axis.high].map(|size| (size as f64).log2()));
        ends.enumerate().map(|(axis, [low, high])| low + share(axis) * (high - low)).collect()
    }

    pub(super) fn position(&self, problem: &Config) -> Position {
        self.0.iter().map(|axis| (axis.of(problem).unwrap_or(axis.low) as f64).log2()).collect()
    }

    pub(super) fn corners(&self) -> impl Iterator<Item = Position> {
        (0..1_u32 << self.0.len()).map(|bits| self.between(|axis| f64::from(bits >> axis & 1)))
    }

    /// An endless sequence, of which every beginning is spread evenly. It steps by powers of a generalised golden ratio.
    pub(super) fn scattered(&self) -> impl Iterator<Item = Position> {
        let ratio = (0..32).fold(2.0_f64, |ratio, _| (1.0 + ratio).powf(1.0 / (self.0.len() + 1) as f64));
        (1_u32..).map(move |step| self.between(|axis| (f64::from(step) / ratio.powi(axis as i32 + 1)).fract()))
    }

    /// The problem nearest to `position` that the kernel `allows`. If it `prefers_round` sizes, it may be an eighth off.
    pub(super) fn near(
        &self,
        position: &[f64],
        fixed: &Config,
        prefers_round: bool,
        allows: &dyn Fn(&Config) -> bool,
    ) -> Option<Config> {
        let wanted: Vec<i64> = position.iter().map(|log| log.exp2().round() as i64).collect();
        let changed = |change: &dyn Fn(&Axis, i64) -> i64| {
            self.problem(fixed, self.0.iter().zip(&wanted).map(|(axis, &size)| Some(change(axis, size))))
        };
        let multiple = |axis: &Axis, size: i64, step: i64| {
            let both = [size / step * step, (size / step + 1) * step].into_iter().filter(|&size| axis.holds(size));
            both.min_by_key(|other| other.abs_diff(size)).unwrap_or(size)
        };
        let round = |axis: &Axis, size: i64| multiple(axis, size, 1 << (size / 4).max(1).ilog2());
        let exact = changed(&|axis, size| size.clamp(axis.low, axis.high))?;
        changed(&round).filter(|_| prefers_round).into_iter().chain([exact.clone()]).find(allows).or_else(|| {
            let steps = (2..=REACH).chain((7..=40).map(|bits| 1 << bits));
            let multiples = steps.filter_map(|step| changed(&|axis, size| multiple(axis, size, step)));
            let beside = (-REACH..=REACH).filter_map(|offset| changed(&|_, size| size + offset));
            let mut others: Vec<_> = multiples.chain(beside).map(|other| (other.distance(&exact), other)).collect();
            others.sort_by(|a, b| a.0.total_cmp(&b.0));
            others.dedup();
            others.into_iter().map(|(_, other)| other).find(allows)
        })
    }

    /// One problem for each kind of awkward size, or `None` where an axis has none of that kind.
    pub(crate) fn awkward(&self, fixed: &Config) -> [Option<Config>; 5] {
        let by_axis: Vec<_> = self.0.iter().map(Axis::awkward).collect();
        std::array::from_fn(|kind| self.problem(fixed, by_axis.iter().map(|sizes| sizes[kind])))
    }

    /// Up to five problems that the kernel `allows`, from the smallest to the largest.
    #[cfg(feature = "cli")]
    pub(crate) fn spread(&self, fixed: &Config, allows: &dyn Fn(&Config) -> bool) -> Result<Vec<Config>> {
        let near = |share: f64| self.near(&self.between(|_| share), fixed, false, allows);
        let mut problems = vec![self.start(fixed, allows)?];
        problems.extend([0.25, 0.5, 0.75, 1.0].into_iter().filter_map(near));
        problems.dedup();
        Ok(problems)
    }

    /// Two round problems, which a constraint on divisibility is likely to allow.
    #[cfg(feature = "cli")]
    pub(crate) fn round(&self, fixed: &Config) -> [Option<Config>; 2] {
        [0.3, 0.7].map(|share| self.near(&self.between(|_| share), fixed, true, &|_| true))
    }

    /// `fixed` with these sizes, if they are all in the range.
    fn problem(&self, fixed: &Config, sizes: impl Iterator<Item = Option<i64>>) -> Option<Config> {
        let mut sizes = self.0.iter().zip(sizes);
        sizes.try_fold(fixed.clone(), |problem, (axis, size)| {
            Some(problem.with(&axis.name, size.filter(|&size| axis.holds(size))?))
        })
    }
}

/// The number of doublings between two positions.
pub(super) fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(low: i64, high: i64) -> Range {
        Range(vec![Axis { name: "n".into(), low, high }])
    }

    #[test]
    fn awkward_sizes_are_prime_odd_and_beside_a_round_one() {
        assert_eq!(range(100, 300).0[0].awkward(), [293, 101, 257, 255, 300].map(Some));
        assert_eq!(range(16, 1024).0[0].awkward(), [1021, 17, 513, 1023, 1024].map(Some));
        assert_eq!(range(24, 24).0[0].awkward(), [None, None, None, None, Some(24)]);
    }

    #[test]
    fn the_nearest_size_meets_the_constraints_and_stays_in_the_range() {
        let near = |size: f64, prefers_round, step: i64| {
            let range = range(10, 1000);
            let allows = |problem: &Config| range.0[0].of(problem).unwrap() % step == 0;
            range
                .near(&[size.log2()], &Config::default(), prefers_round, &allows)
                .and_then(|found| range.0[0].of(&found))
        };
        assert_eq!([near(362.0, false, 1), near(362.0, true, 1), near(362.0, false, 7)], [362, 384, 364].map(Some));
        assert_eq!(
            [near(1000.0, true, 1), near(10.0, false, 256), near(10.0, false, 1024)],
            [Some(896), Some(256), None]
        );
    }
}
