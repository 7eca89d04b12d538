//! Times that were measured elsewhere: on another problem, machine or version of the space.

use std::collections::{HashMap, HashSet};
use std::iter;

use crate::base::config::{Config, Value};
use crate::engine::space::{Parameter, Point, Space};

/// The times of one problem. They guide a search, and are never evidence.
#[derive(Debug, Default)]
pub(crate) struct Source {
    pub parameters: Vec<String>,
    /// A value for each parameter, and the time in any one unit, or `None` for a failure.
    pub rows: Vec<(Vec<Value>, Option<f64>)>,
}

/// A source's times as points of the space that is searched.
#[derive(Clone)]
pub(crate) struct Borrowed {
    /// Distinct points, the fastest first and failures last. They need not satisfy the constraints.
    pub(super) ranked: Vec<(Point, Option<f64>)>,
    /// The parameters that the source lacks, each with the value that stands in for it.
    pub(super) lacking: Vec<(usize, usize)>,
}

impl Source {
    /// The parameters are those of the first configuration.
    pub(crate) fn of<'a>(times: impl IntoIterator<Item = (&'a Config, Option<f64>)>) -> Self {
        let mut times = times.into_iter().peekable();
        let names = times.peek().into_iter().flat_map(|(config, _)| config.iter());
        let parameters: Vec<String> = names.map(|(name, _)| name.into()).collect();
        let values =
            |config: &Config| parameters.iter().map(|name| config.get(name).cloned().unwrap_or("".into())).collect();
        Self { rows: times.map(|(config, time)| (values(config), time)).collect(), parameters }
    }

    /// A source that knows only which configuration won.
    pub(crate) fn of_winner(config: &Config) -> Self {
        Self::of([(config, Some(1.0))])
    }

    /// Whether it has any parameter of `space`.
    pub(crate) fn overlaps(&self, space: &Space) -> bool {
        space.parameters().iter().any(|parameter| self.column(parameter).is_some())
    }

    /// The column of `parameter`, whose name may be in another letter case.
    fn column(&self, Parameter { name, .. }: &Parameter) -> Option<usize> {
        let in_any_case = || self.parameters.iter().position(|own| own.eq_ignore_ascii_case(name));
        self.parameters.iter().position(|own| own == name).or_else(in_any_case)
    }

    /// Moves each row to the closest point of `space`. Where a row says nothing of use, it gets the value of `default`.
    pub(crate) fn onto(&self, space: &Space, default: &[usize]) -> Borrowed {
        let mut moved: Vec<_> = self.rows.iter().map(|(_, time)| (default.to_vec(), *time, 0)).collect();
        let mut lacking = Vec::new();
        for (at, parameter) in space.parameters().iter().enumerate() {
            let Some(column) = self.column(parameter) else {
                lacking.push((at, default[at]));
                continue;
            };
            let mut places: HashMap<&Value, usize> = parameter.values.iter().zip(0..).collect();
            for ((values, _), (point, _, changes)) in iter::zip(&self.rows, &mut moved) {
                let value = &values[column];
                point[at] = *places.entry(value).or_insert_with(|| closest(parameter, value).unwrap_or(default[at]));
                *changes += usize::from(parameter.values[point[at]] != *value);
            }
        }
        // Of several rows at one point, keep the least changed, and of those the fastest.
        let slowness = |time: Option<f64>| time.unwrap_or(f64::INFINITY);
        moved.sort_by(|a, b| a.2.cmp(&b.2).then(slowness(a.1).total_cmp(&slowness(b.1))));
        let mut seen = HashSet::new();
        moved.retain(|(point, ..)| seen.insert(point.clone()));
        moved.sort_by(|a, b| slowness(a.1).total_cmp(&slowness(b.1)));
        Borrowed { ranked: moved.into_iter().map(|(point, time, _)| (point, time)).collect(), lacking }
    }
}

impl Borrowed {
    /// The points that worked, the fastest first.
    pub(super) fn leaders(&self) -> impl Iterator<Item = &Point> {
        self.ranked.iter().map_while(|(point, time)| time.map(|_| point))
    }
}

/// The point whose values are those of `config` or, where it has none listed, the nearest numbers.
pub(crate) fn closest_point(space: &Space, config: &Config) -> Point {
    let place = |parameter: &Parameter| closest(parameter, config.get(&parameter.name)?);
    space.parameters().iter().map(|parameter| place(parameter).unwrap_or(0)).collect()
}

/// Where `wanted` is listed, or else the nearest number, or else a value that is written the same.
fn closest(Parameter { values, .. }: &Parameter, wanted: &Value) -> Option<usize> {
    // Other tuners write a switch as 0 or 1.
    let number = |value: &Value| if let Value::Bool(on) = *value { Some(f64::from(on)) } else { value.number() };
    let nearest = || {
        let wanted = number(wanted)?;
        let gaps = values.iter().zip(0..).filter_map(|(value, at)| Some(((number(value)? - wanted).abs(), at)));
        gaps.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, at)| at)
    };
    let written_the_same =
        || values.iter().position(|value| value.to_string().eq_ignore_ascii_case(&wanted.to_string()));
    values.iter().position(|value| value == wanted).or_else(nearest).or_else(written_the_same)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::search::tests::space;

    #[test]
    fn a_start_keeps_its_type_beside_equal_numbers() {
        let space = space("parameters.n = [1, true, 1.0, '1']");
        for index in 0..4 {
            assert_eq!(closest_point(&space, &space.config(&[index])), [index]);
        }
    }

    #[test]
    fn rows_move_to_the_closest_points_of_an_edited_space() {
        let space = space("[parameters]\ntile = [8, 16, 64]\nmode = ['a', 'b']\nadded = [1, 2]\non = [false, true]");
        let rows = [
            ("TILE=16,mode=A,on=1,removed=1", Some(5.0)),
            ("TILE=16,mode=A,on=1,removed=2", Some(4.0)),
            ("TILE=20,mode=A,on=1,removed=1", Some(1.0)),
            ("TILE=8,mode=a,on=0,removed=1", None),
            ("TILE=99,mode=gone,on=0,removed=1", Some(2.0)),
        ];
        let rows = rows.map(|(config, time)| (config.parse::<Config>().unwrap(), time));
        let borrowed = Source::of(rows.iter().map(|(config, time)| (config, *time))).onto(&space, &[0, 1, 1, 0]);
        let expected = [(vec![2, 1, 1, 0], Some(2.0)), (vec![1, 0, 1, 1], Some(4.0)), (vec![0, 0, 1, 0], None)];
        assert_eq!((borrowed.ranked, borrowed.lacking), (expected.into(), vec![(2, 1)]));
    }
}
