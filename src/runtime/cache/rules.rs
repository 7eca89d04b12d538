//! Which entry of a user's kernel serves which sizes. Every look-up, table, export and report gets that from here.
//!
//! An entry without a range serves only its own problem. Entries with a range form a table, and divide the range into
//! cells, one around each of their problems. Where the entry of a cell breaks a constraint, the next nearest serves.
//! A neighbour comes first if a constraint kept it from competing at the cell's own problem.

use super::Entry;
use crate::base::config::{Config, Value};
use crate::base::expression::{Condition, Variables};
use crate::base::range::{Axis, Range};
use crate::runtime::machine::Allowance;

/// An entry is a neighbour of those whose problems are at most this many doublings away.
const NEIGHBOURHOOD: f64 = 1.5;

/// An entry, and the sizes for which it may be chosen. The first rule of a list that applies to a size decides it.
#[derive(Clone)]
pub(crate) struct Rule<'a> {
    pub entry: &'a Entry,
    pub sizes: Range,
    pub condition: Condition,
}

/// The entry that serves `problem`, of some that are in order of precedence.
pub(crate) fn serving<'a>(places: &[Vec<&'a Entry>], problem: &Config, allowance: &Allowance) -> Option<&'a Entry> {
    rules(places, problem, &[], allowance).first().map(|rule| rule.entry)
}

/// The rules for the problems that have the `fixed` values and any whole numbers for `sizes`. `places` has the entries
/// of each place, in order of precedence. The entries for the most similar number of CPUs come first.
pub(crate) fn rules<'a>(
    places: &[Vec<&'a Entry>],
    fixed: &Config,
    sizes: &[&str],
    allowance: &Allowance,
) -> Vec<Rule<'a>> {
    let mut groups: Vec<Vec<&Entry>> = Vec::new();
    for entries in places {
        let mut tables: Vec<Vec<&Entry>> = Vec::new();
        for &entry in entries {
            match tables.iter_mut().find(|table| table[0].is_in_a_table_with(entry)) {
                Some(table) => table.push(entry),
                None if entry.range.is_empty() => groups.push(vec![entry]),
                None => tables.push(vec![entry]),
            }
        }
        // A table over fewer axes was tuned for its own part of a wider one.
        tables.sort_by_key(|table| table[0].range.0.len());
        groups.append(&mut tables);
    }
    groups.sort_by(|a, b| a[0].cpu_distance(allowance.cpus).total_cmp(&b[0].cpu_distance(allowance.cpus)));

    let mut constraints = groups.iter().flatten().flat_map(|entry| &entry.constraints);
    let known = allowance.variables(constraints.any(|text| text.contains("thread_counts"))).with_all(fixed);
    let query = SizeQuery { fixed, sizes, known };
    groups.iter().flat_map(|group| query.rules(group)).collect()
}

/// The `rules` without those that never decide a size. One that spans too many sizes to try them all is kept.
#[cfg(feature = "tuner")]
pub(crate) fn reachable(rules: Vec<Rule>) -> Vec<Rule> {
    const MAX_TRIED: i64 = 1 << 14;
    let mut kept: Vec<Rule> = Vec::new();
    for rule in rules {
        let earlier: Vec<&Rule> = kept.iter().filter(|other| other.sizes.within(&rule.sizes).is_some()).collect();
        let length = |axis: &Axis| axis.high.saturating_sub(axis.low).saturating_add(1);
        let count = rule.sizes.0.iter().fold(1, |count: i64, axis| count.saturating_mul(length(axis)));
        let decides = |mut number: i64| {
            let mut sizes = Vec::new();
            for axis in &rule.sizes.0 {
                sizes.push((axis.low + number % length(axis)) as usize);
                number /= length(axis);
            }
            let applies = |rule: &Rule| {
                rule.sizes.0.iter().zip(&sizes).all(|(axis, &size)| axis.holds(size as i64))
                    && rule.condition.holds(&sizes)
            };
            applies(&rule) && !earlier.iter().any(|other| applies(other))
        };
        if count > MAX_TRIED || (0..count).any(decides) {
            kept.push(rule);
        }
    }
    // Neighbouring cells may have differed only in the rules that are now gone.
    let mut cells: Vec<Vec<Rule>> = Vec::new();
    for cell in kept.chunk_by(|a, b| a.sizes == b.sizes) {
        let last = cells.last_mut().filter(|last| are_alike(last, cell));
        match last.and_then(|last| Some((last[0].sizes.joined(&cell[0].sizes)?, last))) {
            Some((union, last)) => last.iter_mut().for_each(|rule| rule.sizes = union.clone()),
            None => cells.push(cell.into()),
        }
    }
    cells.concat()
}

/// Whether two lists of rules try the same configurations in the same order.
fn are_alike(a: &[Rule], b: &[Rule]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.entry.is_interchangeable_with(b.entry))
}

impl Entry {
    pub(crate) fn is_in_a_table_with(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.range, &other.range);
        let same_axes = own.0.len() == theirs.0.len() && own.0.iter().all(|axis| theirs.axis(&axis.name).is_some());
        same_axes
            && !own.is_empty()
            && self.cpus == other.cpus
            && own.fixed(&self.problem) == theirs.fixed(&other.problem)
    }

    /// Whether it is a member of a table that look-ups prefer to `other`, which is in a later place.
    #[cfg(feature = "tuner")]
    pub(super) fn hides(&self, other: &Self) -> bool {
        !self.range.is_empty()
            && (&self.kernel, self.cpus) == (&other.kernel, other.cpus)
            && self.covers(&other.problem)
            && !self.shares_name_with(other)
    }

    fn is_interchangeable_with(&self, other: &Self) -> bool {
        (&self.config, &self.range, &self.constraints) == (&other.config, &other.range, &other.constraints)
    }

    /// How many doublings lie between its number of CPUs and `cpus`.
    pub(super) fn cpu_distance(&self, cpus: usize) -> f64 {
        (self.cpus.max(1) as f64 / cpus as f64).log2().abs()
    }

    /// Whether the configuration meets its constraints on `problem`.
    pub(crate) fn allows(&self, problem: &Config, allowance: &Allowance) -> bool {
        let known = allowance.variables(self.constraints.iter().any(|text| text.contains("thread_counts")));
        self.condition(&known.with_all(problem), &[]).is_some()
    }

    fn condition(&self, known: &Variables, sizes: &[&str]) -> Option<Condition> {
        Condition::new(&self.constraints, &known.clone().with_all(&self.config), sizes)
    }
}

struct SizeQuery<'a> {
    fixed: &'a Config,
    sizes: &'a [&'a str],
    known: Variables,
}

impl SizeQuery<'_> {
    /// The rules of one table, or of one entry that is in none.
    fn rules<'a>(&self, table: &[&'a Entry]) -> Vec<Rule<'a>> {
        let mut members = None;
        let mut merged: Vec<(Range, Vec<Rule>)> = Vec::new();
        for (cell, owner) in cells(table) {
            let Some(mut sizes) = self.part_of(&cell, owner) else { continue };
            let choices = self.choices(members.get_or_insert_with(|| self.members(table)), owner, &sizes);
            let join = |sizes: &Range, (other, rules): &(Range, Vec<Rule>)| {
                sizes.joined(other).filter(|_| are_alike(rules, &choices))
            };
            while let Some((at, union)) =
                merged.iter().enumerate().find_map(|(at, cell)| Some((at, join(&sizes, cell)?)))
            {
                merged.remove(at);
                sizes = union;
            }
            merged.push((sizes, choices));
        }
        merged.sort_by_key(|(sizes, _)| sizes.0.iter().map(|axis| axis.low).collect::<Vec<_>>());
        let mut rules = Vec::new();
        for (sizes, choices) in merged {
            rules.extend(
                choices.into_iter().filter_map(|rule| Some(Rule { sizes: sizes.within(&rule.sizes)?, ..rule })),
            );
        }
        rules
    }

    fn members<'a>(&self, table: &[&'a Entry]) -> Vec<Member<'a>> {
        let names = table[0].range.names();
        let known = self.known.clone().with_all(&table[0].problem);
        let member = |&entry: &&'a Entry| {
            let sizes = table[0].range.0.iter().map(|axis| axis.of(&entry.problem).unwrap_or(0) as usize).collect();
            Member { entry, sizes, condition: entry.condition(&known, &names) }
        };
        table.iter().map(member).collect()
    }

    /// The entries to try in the cell of `owner`, which has these `sizes`. Each comes with its whole range.
    fn choices<'a>(&self, members: &[Member<'a>], owner: &Entry, sizes: &Range) -> Vec<Rule<'a>> {
        let mut choices = Vec::new();
        for entry in preferred(members, owner) {
            let Some(range) = self.part_of(&entry.range, entry) else { continue };
            let Some(condition) = entry.condition(&self.known, self.sizes) else { continue };
            let is_last = condition.always_holds() && sizes.within(&range).as_ref() == Some(sizes);
            choices.push(Rule { entry, sizes: range, condition });
            if is_last {
                break;
            }
        }
        choices
    }

    /// Of the problems that are `entry`'s with sizes from `range`, those that are asked for.
    fn part_of(&self, range: &Range, entry: &Entry) -> Option<Range> {
        let axis = |name: &&str| match (range.axis(name), entry.problem.get(name)?) {
            (Some(axis), _) => Some(axis.clone()),
            (None, &Value::Int(size)) => Some(Axis { name: (*name).into(), low: size, high: size }),
            _ => None,
        };
        let axes: Vec<Axis> = self.sizes.iter().map(axis).collect::<Option<_>>()?;
        let example = axes.iter().fold(self.fixed.clone(), |problem, axis| problem.with(&axis.name, axis.low));
        range.covers(&entry.problem, &example).then_some(Range(axes))
    }
}

/// An entry of a table, with its problem's sizes and what its constraints ask of any sizes.
struct Member<'a> {
    entry: &'a Entry,
    sizes: Vec<usize>,
    condition: Option<Condition>,
}

impl Member<'_> {
    fn is_allowed_at(&self, other: &Self) -> bool {
        self.condition.as_ref().is_some_and(|condition| condition.holds(&other.sizes))
    }
}

/// One entry for each configuration, in the order to try them near `owner`.
fn preferred<'a>(members: &[Member<'a>], owner: &Entry) -> Vec<&'a Entry> {
    let mut nearest: Vec<_> =
        members.iter().map(|member| (member.entry.problem.distance(&owner.problem), member)).collect();
    nearest.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut order: Vec<&Member> = Vec::new();
    for (_, member) in nearest {
        let is_alike = |other: &&Member| other.entry.is_interchangeable_with(member.entry);
        // A tile of 32 that won at n=96 is better at n=128 than the tile of 8 that won at n=120, where 32 was not allowed.
        let is_beaten = |other: &&Member| {
            other.is_allowed_at(member)
                && !member.is_allowed_at(other)
                && member.entry.problem.distance(&other.entry.problem) <= NEIGHBOURHOOD
        };
        if !order.iter().any(is_alike) {
            // Nothing that lost at the owner's own problem comes before the owner.
            let own =
                order.iter().position(|other| other.entry.problem == owner.problem && member.is_allowed_at(other));
            let first = own.map_or(0, |own| own + 1);
            order.insert(order[first..].iter().position(is_beaten).map_or(order.len(), |at| first + at), member);
        }
    }
    order.into_iter().map(|member| member.entry).collect()
}

/// Divides the ranges of a table's entries among them, as a k-d tree does. Each cut is halfway between two problems
/// on a logarithmic scale, and is made where they are farthest apart.
fn cells<'a>(table: &[&'a Entry]) -> Vec<(Range, &'a Entry)> {
    let whole = Range::around(table.iter().map(|entry| &entry.range));
    let members: Vec<_> = table.iter().copied().filter(|entry| entry.covers(&entry.problem)).collect();
    let (mut undivided, mut cells) = (vec![(whole, members)], Vec::new());
    while let Some((range, members)) = undivided.pop() {
        let Some((at, last)) = cut(&range, &members) else {
            cells.extend(members.first().map(|&owner| (range, owner)));
            continue;
        };
        let (below, above) = members.iter().partition(|entry| range.0[at].of(&entry.problem) <= Some(last));
        let (mut lower, mut upper) = (range.clone(), range);
        (lower.0[at].high, upper.0[at].low) = (last, last + 1);
        undivided.extend([(upper, above), (lower, below)]);
    }
    cells
}

/// The axis to cut along and the last size before the cut, unless all the `members` are for one problem.
fn cut(range: &Range, members: &[&Entry]) -> Option<(usize, i64)> {
    let mut gaps = Vec::new();
    for (at, axis) in range.0.iter().enumerate() {
        let mut sizes: Vec<i64> = members.iter().filter_map(|entry| axis.of(&entry.problem)).collect();
        sizes.sort_unstable();
        sizes.dedup();
        let [first, last] = [sizes.first()?, sizes.last()?].map(|&size| size as f64);
        for pair in sizes.windows(2) {
            let [below, above] = [pair[0] as f64, pair[1] as f64];
            // Prefer the axis along which the members are spread most, so that cells do not become slivers.
            gaps.push((last / first, above / below, at, ((below * above).sqrt() as i64).clamp(pair[0], pair[1] - 1)));
        }
    }
    gaps.into_iter().max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1))).map(|(.., at, last)| (at, last))
}
