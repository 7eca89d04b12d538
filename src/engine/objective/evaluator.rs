//! Working out the goals and the requirements of a sample from its metrics.

use super::{MAX_GOALS, Objective, excess_name};
use crate::base::config::{Config, Value};
use crate::base::document::{Quote, Source};
use crate::base::error::{Error, Result};
use crate::base::expression::{Expression, Fault, Object, Steps, Variables};
use crate::engine::measure::{ERROR, Failure, Measurement, TIME};
use crate::engine::space::claim_name;

const MAX_METRICS: usize = 100;
const MAX_REQUIREMENTS: usize = 32;
const MAX_STEPS: u64 = 100_000;
/// No number may be larger, so that ratios and sums of them stay finite.
const LARGEST: f64 = 1e100;

/// An objective whose expressions are compiled for one problem.
pub(crate) struct Evaluator {
    objective: Objective,
    parameters: Vec<String>,
    /// Their slots are the time, the other metrics, and then the parameters.
    goals: Vec<Expression>,
    requirements: Vec<Expression>,
}

impl Evaluator {
    /// `default` names the parameters. This fails for any mistake that can be seen before something is measured.
    pub(crate) fn new(objective: &Objective, variables: &Variables, default: &Config) -> Result<Self> {
        let Objective { metrics, goals, require, .. } = objective;
        if metrics.len() > MAX_METRICS || goals.len() > MAX_GOALS || require.len() > MAX_REQUIREMENTS {
            return Err(Error::input(format!(
                "there may be at most {MAX_METRICS} metrics, {MAX_GOALS} objectives and {MAX_REQUIREMENTS} requirements"
            )));
        }
        let mut taken = vec![TIME];
        for name in metrics {
            claim_name(name, &mut taken).map_err(|why| Error::input(format!("the metric `{name}`: {why}")))?;
        }
        let parameters: Vec<String> = default.iter().map(|(name, _)| name.into()).collect();
        let measured = || [TIME].into_iter().chain(metrics.iter().map(String::as_str));
        if let Some(name) = measured().find(|&name| {
            objective.is_metered() && objective.uses(name) && (default.get(name).is_some() || variables.has(name))
        }) {
            return Err(Error::input(format!("`{name}` is a metric, and a parameter or a size too; rename one")));
        }
        let names: Vec<&str> = measured().chain(parameters.iter().map(String::as_str)).collect();
        let compile =
            |text: &str| Expression::compile(text, variables, &names).map_err(|fault| explained(text, &fault));
        let evaluator = Self {
            goals: goals.iter().map(|goal| compile(&goal.expression)).collect::<Result<_>>()?,
            requirements: require.iter().map(|text| compile(text)).collect::<Result<_>>()?,
            objective: objective.clone(),
            parameters,
        };
        evaluator.check_types(default).and(Ok(evaluator))
    }

    /// Tries the expressions on made-up metrics. Text or a list would be no number as a goal, and always true as a
    /// requirement.
    fn check_types(&self, default: &Config) -> Result<()> {
        let values = self.slots(default, |_| 1.0);
        let texts = self.objective.goals.iter().map(|goal| &goal.expression).chain(&self.objective.require);
        for (place, (expression, text)) in self.goals.iter().chain(&self.requirements).zip(texts).enumerate() {
            let is_goal = place < self.goals.len();
            match expression.evaluate(&values, &vec![0; values.len()], &mut Steps::up_to(MAX_STEPS)) {
                Ok(Object::Bool(_)) if is_goal => {
                    return Err(Error::input(format!("`{text}` is a condition, so it belongs in `require`")));
                }
                Ok(Object::Int(_) | Object::Float(_)) if !is_goal => {
                    return Err(Error::input(format!(
                        "`{text}` is a number, and a requirement is a condition, as in `{text} <= 10`"
                    )));
                }
                _ if is_goal && expression.mentions().is_empty() => {
                    return Err(Error::input(format!(
                        "`{text}` uses no metric or parameter, so all variants would tie"
                    )));
                }
                Ok(Object::Text(_) | Object::List(_)) => {
                    return Err(Error::input(format!(
                        "`{text}` gives text or a list, and not a number or a condition"
                    )));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Keeps the metrics of `sample` that the objective names, and adds its goals and its requirements.
    pub(crate) fn complete(&self, config: &Config, mut sample: Measurement) -> Result<Measurement, Failure> {
        let Objective { metrics, goals, require, .. } = &self.objective;
        sample.others.retain(|name, _| metrics.contains(name));
        for name in metrics {
            match sample.get(name) {
                Some(value) => _ = in_range(name, value)?,
                None if self.objective.uses(name) => {
                    return Err(Failure::wrong(format!("`{name}` cannot be measured here")));
                }
                None => {}
            }
        }
        let values = self.slots(config, |name| sample.get(name).unwrap_or_default());
        let failed = |text: &str, fault: &Fault| Failure::wrong(explained(text, fault));
        for (expression, text) in self.goals.iter().zip(goals.iter().map(|goal| &goal.expression)) {
            let value = expression.evaluate(&values, &vec![0; values.len()], &mut Steps::up_to(MAX_STEPS));
            let value = value.map_err(|fault| failed(text, &fault))?.to_value().as_ref().and_then(Value::number);
            let value = in_range(text, value.unwrap_or(f64::NAN))?;
            if text != TIME {
                sample.others.insert(text.clone(), value);
            }
        }
        for (place, expression) in self.requirements.iter().enumerate() {
            let excess = expression.excess(&values, &mut Steps::up_to(MAX_STEPS));
            let excess = excess.map_err(|fault| failed(&require[place], &fault))?;
            sample.others.insert(excess_name(place), excess.clamp(-LARGEST, LARGEST));
        }
        Ok(sample)
    }

    /// The places of the requirements that use the error and nothing else that varies. They decide whether an answer
    /// is right, so they must hold in every sample.
    pub(crate) fn error_limits(&self) -> impl Iterator<Item = usize> {
        let place = self.objective.metrics.iter().position(|name| name == ERROR);
        let slot = place.filter(|_| self.objective.compares_error).map(|place| [place + 1]);
        (0..self.requirements.len())
            .filter(move |&place| slot.is_some_and(|slot| self.requirements[place].mentions() == slot))
    }

    /// The rejection of a variant whose completed `sample` breaks a limit on the error.
    pub(crate) fn excess_error(&self, sample: &Measurement) -> Option<Failure> {
        let place = self.error_limits().find(|&place| sample.get(&excess_name(place)) > Some(0.0))?;
        Some(self.objective.broken(place, sample, ""))
    }

    /// The largest error that the limits allow, if there are any.
    #[cfg(feature = "cli")]
    pub(crate) fn max_error(&self) -> Option<f64> {
        let allows = |bits: u64| {
            let values = self.slots(&Config::default(), |_| f64::from_bits(bits));
            let excess = |place: usize| self.requirements[place].excess(&values, &mut Steps::up_to(MAX_STEPS));
            self.error_limits().all(|place| excess(place).is_ok_and(|excess| excess <= 0.0))
        };
        self.error_limits().next()?;
        // The bits of numbers that are not negative are in the order of the numbers, so they can be found one by one.
        let bits = (0..63).rev().fold(0, |bits, bit| if allows(bits | 1 << bit) { bits | 1 << bit } else { bits });
        Some(f64::from_bits(bits))
    }

    fn slots(&self, config: &Config, metric: impl Fn(&str) -> f64) -> Vec<Vec<Object>> {
        let names = [TIME].into_iter().chain(self.objective.metrics.iter().map(String::as_str));
        let parameters = self.parameters.iter().map(|name| config.get(name).map(Object::from).into_iter().collect());
        names.map(|name| vec![Object::Float(metric(name))]).chain(parameters).collect()
    }
}

fn explained(text: &str, fault: &Fault) -> Error {
    let source = Source { origin: "the objective".into(), text: text.into() };
    source.fault(&Quote { text: text.into(), span: 0..text.len() }, fault)
}

/// The `value`, or zero if it is too small to have a finite ratio to others.
fn in_range(name: &str, value: f64) -> Result<f64, Failure> {
    if value.abs() <= LARGEST {
        return Ok(if value.abs() < 1.0 / LARGEST { 0.0 } else { value });
    }
    Err(Failure::wrong(format!("`{name}` is {value:e}, and must be a number of at most {LARGEST:e} in magnitude")))
}

#[cfg(test)]
mod tests {
    use super::super::Goal;
    use super::*;

    fn evaluator(goal: &str, require: &[&str]) -> Result<Evaluator> {
        let require = require.iter().map(|&text| text.into()).collect();
        let objective = Objective::new(&["bytes"], &[ERROR], vec![Goal::new(goal, false)], require);
        Evaluator::new(&objective, &Variables::default().with("n", 100), &Config::from([("level", 1)]))
    }

    fn sample(evaluator: &Evaluator, bytes: f64) -> Result<Measurement, Failure> {
        let others = [("bytes".into(), bytes), (ERROR.into(), 0.0), ("stray".into(), 1.0)].into();
        evaluator.complete(&Config::from([("level", 3)]), Measurement { ms: 2.0, others })
    }

    #[test]
    fn goals_and_requirements_use_metrics_parameters_and_sizes() {
        let require = ["bytes <= n", "bytes < 100", "90 < bytes < 130", "bytes > 107 or level == 2"];
        let evaluator = evaluator("time * bytes - level", &require).unwrap();
        let sample = sample(&evaluator, 100.0).unwrap();
        assert_eq!((sample.get("time * bytes - level"), sample.get("stray")), (Some(197.0), None));
        assert_eq!(evaluator.objective.excesses(&sample), [0.0, f64::MIN_POSITIVE, -10.0, 1.0]);
    }

    #[test]
    fn mistakes_are_refused_and_a_value_that_is_no_number_fails_its_trial() {
        for (goal, words) in
            [("byts", "bytes"), ("bytes < 5", "require"), ("'a' if level else 'b'", "text"), ("[time, bytes]", "list")]
        {
            assert!(evaluator(goal, &[]).err().unwrap().to_string().contains(words), "{goal}");
        }
        let failure = |goal, bytes| sample(&evaluator(goal, &[]).unwrap(), bytes).unwrap_err().detail;
        assert!(failure("1 / bytes", 0.0).contains("zero") && failure("time", 1e200).contains("`bytes` is 1e200"));
    }

    #[test]
    fn only_a_requirement_on_the_error_alone_limits_it() {
        let limit = |require: &[&str]| evaluator("time", require).unwrap().max_error();
        assert_eq!(limit(&["error <= 1e-3", "n * error <= 25", "bytes < 5"]), Some(1e-3));
        assert_eq!((limit(&["4 * error <= 1"]), limit(&["error < 1e-3 or level > 1"])), (Some(0.25), None));
    }
}
