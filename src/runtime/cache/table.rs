//! Choosing a configuration by size, quickly enough to do it before every call.

use std::fmt::{self, Debug};

use super::Origin;
use super::own::Loaded;
use super::rules::Rule;
use crate::base::config::Config;
use crate::base::expression::Condition;
use crate::base::range::Axis;

/// The configurations of one kernel for all its sizes, read from the cache once. [`Lookup::table`] makes one.
///
/// ```
/// #[derive(Default, serde::Deserialize)]
/// struct Settings {
///     tile: usize,
/// }
///
/// let table = autotune::Lookup::new("gemm", [("dtype", "f32")]).table::<Settings>(&["m", "n"]);
/// for (m, n) in [(100, 64), (511, 511)] {
///     let settings = table.choose(&[m, n]);
///     println!("{} is {}", settings.tile, table.origin(&[m, n]));
/// }
/// ```
///
/// It chooses just what a look-up of the same problem would load, and any number of threads may share it.
///
/// [`Lookup::table`]: crate::Lookup::table
pub struct Table<T> {
    root: Node,
    /// For each rule: its condition, and the index of its configuration unless that does not fit `T`.
    rules: Vec<(Condition, Option<usize>)>,
    configs: Vec<T>,
    default: T,
    sizes: Vec<String>,
    loaded: Loaded,
}

/// A decision tree with a level for each size.
enum Node {
    /// A size goes to the child whose index is the number of `limits` that it has reached.
    Split { limits: Vec<usize>, children: Vec<Node> },
    /// The rules to try.
    Leaf(Vec<usize>),
}

impl<T: serde::de::DeserializeOwned + Default> Table<T> {
    pub(super) fn new(loaded: Loaded, sizes: &[&str]) -> Self {
        let all = loaded.rules(sizes);
        let (mut rules, mut configs, mut known) = (Vec::new(), Vec::new(), Vec::<&Config>::new());
        for Rule { entry, condition, .. } in &all {
            let index = known.iter().position(|config| **config == entry.config).or_else(|| {
                configs.push(entry.config.read().ok()?);
                known.push(&entry.config);
                Some(configs.len() - 1)
            });
            rules.push((condition.clone(), index));
        }
        let root = Node::new(&all, (0..all.len()).collect(), 0);
        let sizes = sizes.iter().map(|&name| name.into()).collect();
        Self { root, rules, configs, default: T::default(), sizes, loaded }
    }

    /// Where the choice for `sizes` comes from, or why it is a miss. This takes as long as a look-up in memory.
    pub fn origin(&self, sizes: &[usize]) -> Origin {
        if sizes.len() != self.sizes.len() {
            let reason = format!("the table takes the sizes [{}], and was given {sizes:?}", self.sizes.join(", "));
            return Origin::new(super::Source::Default, reason);
        }
        self.loaded.load::<T>(&self.sizes.iter().cloned().zip(sizes.iter().copied()).collect()).1
    }
}

impl<T> Table<T> {
    /// The configuration for `sizes`, which are in the order that the table was made with. A miss gives `T`'s default.
    #[inline]
    pub fn choose(&self, sizes: &[usize]) -> &T {
        self.index(sizes).map_or(&self.default, |index| &self.configs[index])
    }

    /// The place in [`configs`](Self::configs) of the configuration for `sizes`, or `None` on a miss.
    #[inline]
    pub fn index(&self, sizes: &[usize]) -> Option<usize> {
        let (mut node, mut next) = (Some(&self.root).filter(|_| sizes.len() == self.sizes.len())?, sizes.iter());
        loop {
            match node {
                Node::Split { limits, children } => {
                    let size = next.next()?;
                    node = &children[limits.partition_point(|limit| limit <= size)];
                }
                Node::Leaf(rules) => {
                    return rules
                        .iter()
                        .map(|&rule| &self.rules[rule])
                        .find(|(condition, _)| condition.holds(sizes))?
                        .1;
                }
            }
        }
    }

    /// Each configuration that may be chosen, once. Use it to prepare them all beforehand.
    pub fn configs(&self) -> &[T] {
        &self.configs
    }
}

impl<T: Debug> Debug for Table<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("sizes", &self.sizes).field("configs", &self.configs).finish_non_exhaustive()
    }
}

impl Node {
    /// The tree for the sizes from `axis` on. The earlier sizes have left only the rules `among`.
    fn new(rules: &[Rule], among: Vec<usize>, axis: usize) -> Self {
        if among.first().is_none_or(|&rule| rules[rule].sizes.0.len() == axis) {
            return Self::Leaf(among);
        }
        // The first size of a rule, and the first beyond it.
        let ends = |rule: usize| {
            let Axis { low, high, .. } = rules[rule].sizes.0[axis];
            [low, high.saturating_add(1)].map(|size| usize::try_from(size.max(0)).unwrap_or(usize::MAX))
        };
        let mut limits: Vec<usize> = among.iter().flat_map(|&rule| ends(rule)).collect();
        limits.sort_unstable();
        limits.dedup();
        let mut parts = vec![Vec::new(); limits.len() + 1];
        for rule in among {
            let [first, beyond] = ends(rule).map(|size| limits.partition_point(|&limit| limit <= size));
            parts.iter_mut().take(beyond).skip(first).for_each(|part| part.push(rule));
        }
        Self::Split { children: parts.into_iter().map(|part| Self::new(rules, part, axis + 1)).collect(), limits }
    }
}
