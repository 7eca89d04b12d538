//! Keeping parameters that change nothing out of a search.

use std::collections::BTreeMap;

use super::{Point, Space};
use crate::base::config::Config;

/// A larger space is not listed, so an inert parameter that its constraints read stays in the search.
const MAX_LISTED: u64 = 1_000_000;

impl Space {
    /// This space with one configuration for each variant, if the `inert` parameters make no difference to a variant.
    /// They keep their values in `default` wherever the constraints allow that.
    pub(crate) fn without_repeats(&self, inert: &[&str], default: &Config) -> Self {
        let (mut parameters, mut own_default, mut constrained) =
            (self.parameters.clone(), self.default.clone(), vec![]);
        for (slot, parameter) in parameters.iter_mut().enumerate().filter(|(_, it)| inert.contains(&it.name.as_str())) {
            let usual = default.get(&parameter.name).and_then(|value| parameter.position(value)).unwrap_or(0);
            if self.constraints.iter().any(|constraint| constraint.mentions().contains(&slot)) {
                constrained.push((slot, usual));
            } else {
                parameter.values = vec![parameter.values[usual].clone()];
                own_default.iter_mut().for_each(|point| point[slot] = 0);
            }
        }
        let space = Self::new(parameters, self.constraints.clone(), own_default);
        if constrained.is_empty() || space.count().is_none_or(|count| count > MAX_LISTED) {
            return space;
        }
        // Holding such a parameter at one value would also rule out variants that only another value allows.
        let mut variants: BTreeMap<Point, Point> = BTreeMap::new();
        for point in space.points() {
            let mut variant = point.clone();
            constrained.iter().for_each(|&(slot, usual)| variant[slot] = usual);
            if variant == point || !variants.contains_key(&variant) {
                variants.insert(variant, point);
            }
        }
        let mut listed: Vec<Point> = variants.into_values().collect();
        listed.sort();
        Self { listed: Some(listed), ..space }
    }
}

#[test]
fn every_variant_stays_once_with_the_defaults_values_where_they_are_allowed() {
    let text =
        "constraints = ['tile < 3 or not shared']\n[parameters]\ntile = [1, 2, 3]\nshared = [0, 1]\nidle = [7, 8]";
    let space = super::SpaceFile::parse("test", text).unwrap().resolve(&Default::default()).unwrap();
    let space = space.without_repeats(&["shared", "idle"], &Config::from([("tile", 1), ("shared", 1), ("idle", 8)]));
    let configs: Vec<String> = space.points().map(|point| space.config(&point).to_string()).collect();
    assert_eq!(configs, ["idle=8,shared=1,tile=1", "idle=8,shared=1,tile=2", "idle=8,shared=0,tile=3"]);
}
