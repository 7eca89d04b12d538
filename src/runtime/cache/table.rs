//! Choosing a configuration by size, quickly enough to do it before every call.

use std::fmt::{self, Debug};

use super::Origin;
use super::own::Loaded;
use super::rules::Rule;
use crate::base::config::Config;
use crate::base::expression::Condition;
use crate::base::range::Range;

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
    /// A decision tree, whose root is the last node.
    nodes: Vec<Node>,
    /// For each rule: its condition, and the index of its configuration unless that does not fit `T`.
    rules: Vec<(Condition, Option<usize>)>,
    configs: Vec<T>,
    default: T,
    sizes: Vec<String>,
    loaded: Loaded,
}

enum Node {
    /// Sizes below `limit` go to the first child.
    Split { axis: usize, limit: usize, children: [usize; 2] },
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
        let mut nodes = Vec::new();
        grow(&mut nodes, &all, (0..all.len()).collect(), vec![[0, usize::MAX]; sizes.len()]);
        let sizes = sizes.iter().map(|&name| name.into()).collect();
        Self { nodes, rules, configs, default: T::default(), sizes, loaded }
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
        let mut node = self.nodes.last().filter(|_| sizes.len() == self.sizes.len())?;
        loop {
            match node {
                Node::Split { axis, limit, children } => {
                    node = &self.nodes[children[usize::from(sizes[*axis] >= *limit)]]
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

/// The first size of each axis, and the first beyond it.
fn limits(sizes: &Range) -> impl Iterator<Item = [usize; 2]> {
    let limit = |size: i64| usize::try_from(size.max(0)).unwrap_or(usize::MAX);
    sizes.0.iter().map(move |axis| [limit(axis.low), limit(axis.high.saturating_add(1))])
}

/// Adds the tree for the sizes within `bounds`, where only the rules `among` may apply. Returns its root.
fn grow(nodes: &mut Vec<Node>, rules: &[Rule], mut among: Vec<usize>, bounds: Vec<[usize; 2]>) -> usize {
    let with_bounds = |rule: usize| limits(&rules[rule].sizes).zip(&bounds);
    among.retain(|&rule| with_bounds(rule).all(|([low, end], [first, beyond])| low.max(*first) < end.min(*beyond)));
    let mut cuts = vec![Vec::new(); bounds.len()];
    for place in 0..among.len() {
        let mut covers_all = true;
        for (axis, (limits, [first, beyond])) in with_bounds(among[place]).enumerate() {
            let inside = limits.into_iter().filter(|limit| first < limit && limit < beyond);
            cuts[axis].extend(inside.inspect(|_| covers_all = false));
        }
        if covers_all && rules[among[place]].condition.always_holds() {
            among.truncate(place + 1);
            break;
        }
    }
    for limits in &mut cuts {
        limits.sort_unstable();
        limits.dedup();
    }
    let node = match cuts.iter().enumerate().filter(|(_, limits)| !limits.is_empty()).max_by_key(|(_, all)| all.len()) {
        Some((axis, limits)) => {
            let (limit, mut below, mut above) = (limits[limits.len() / 2], bounds.clone(), bounds);
            (below[axis][1], above[axis][0]) = (limit, limit);
            Node::Split { axis, limit, children: [below, above].map(|half| grow(nodes, rules, among.clone(), half)) }
        }
        None => Node::Leaf(among),
    };
    nodes.push(node);
    nodes.len() - 1
}
