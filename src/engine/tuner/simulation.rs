//! An executor on a simulated clock, as noisy as a shared machine: the real runner and tuner run on made-up times.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::base::config::{Config, Value};
use crate::engine::measure::{Executor, Failure, Fault, Harness, Kernel, Reply, Request, Runner, Status};

/// The standard deviation of the machine's speed, and its correlation time in seconds.
const DRIFT: f64 = 0.13;
const DRIFT_S: f64 = 2.0;
const JITTER: f64 = 0.03;
/// The share of samples that take three times too long.
const OUTLIERS: f64 = 0.02;
/// How much a process favours or hinders each variant.
const OFFSET: f64 = 0.01;
const START_S: f64 = 0.02;

/// What variant number `v` does.
#[derive(Clone, Copy)]
pub(super) enum Behaviour {
    Takes(f64),
    Fails(Status),
    /// Fast and right here, but wrong on awkward problems.
    WrongElsewhere,
    /// Fast until its third process, where it crashes.
    Flaky,
    /// Fast, but right only once another variant has run in its process.
    NeedsLeftovers,
}

struct Machine {
    rng: Xoshiro256PlusPlus,
    now_s: f64,
    slowness: f64,
    /// The share of samples that a neighbour on the same core makes about twice as slow.
    crowded: f64,
    processes: usize,
}

impl Machine {
    fn normal(&mut self) -> f64 {
        let (u, v): (f64, f64) = self.rng.random();
        (-2.0 * (1.0 - u).ln()).sqrt() * (std::f64::consts::TAU * v).cos()
    }

    fn pass(&mut self, seconds: f64) {
        let kept = (-seconds / DRIFT_S).exp();
        self.slowness = kept * self.slowness + DRIFT * (1.0 - kept * kept).sqrt() * self.normal();
        self.now_s += seconds;
    }
}

struct Simulated {
    machine: Rc<RefCell<Machine>>,
    behaviours: Vec<Behaviour>,
    scale: f64,
    offsets: HashMap<usize, f64>,
    wrong: bool,
    has_leftovers: bool,
}

pub(super) fn variant(config: &Config) -> usize {
    let Some(&Value::Int(number)) = config.get("v") else { panic!("{config} names no variant") };
    number as usize
}

impl Harness for Simulated {
    fn take_reference(&mut self) -> Result<(), Failure> {
        self.has_leftovers = true;
        Ok(())
    }
}

impl Kernel for Simulated {
    type Variant = usize;

    fn build(&mut self, config: &Config) -> Result<usize, Failure> {
        match self.behaviours[variant(config)] {
            Behaviour::Fails(Status::BuildFailed) => Err(Failure::new(Status::BuildFailed, "syntax error")),
            _ => Ok(variant(config)),
        }
    }

    fn poison(&mut self) {
        self.wrong = true;
    }

    fn run(&mut self, &variant: &usize) -> Result<Option<Duration>, Failure> {
        let machine = &mut *self.machine.borrow_mut();
        let ms = match self.behaviours[variant] {
            Behaviour::Takes(ms) => ms,
            Behaviour::Fails(Status::TimedOut) => 1e9,
            Behaviour::NeedsLeftovers if !self.has_leftovers => return Ok(Some(Duration::from_millis(2))),
            Behaviour::Fails(Status::Wrong) => return Ok(Some(Duration::from_millis(1))),
            Behaviour::Fails(status) => return Err(Failure::new(status, "signal 11")),
            Behaviour::Flaky if machine.processes > 2 => return Err(Failure::new(Status::Crashed, "signal 11")),
            Behaviour::WrongElsewhere | Behaviour::Flaky | Behaviour::NeedsLeftovers => 2.0,
        };
        (self.wrong, self.has_leftovers) = (false, true);
        let offset = *self.offsets.entry(variant).or_insert_with(|| OFFSET * machine.normal());
        let mut outlier = if machine.rng.random_bool(OUTLIERS) { 3.0 } else { 1.0 };
        if machine.crowded > 0.0 && machine.rng.random_bool(machine.crowded) {
            outlier *= machine.rng.random_range(1.7..2.2);
        }
        let seconds = self.scale * ms / 1e3 * outlier * (offset + JITTER * machine.normal() + machine.slowness).exp();
        machine.pass(seconds);
        Ok(Some(Duration::from_secs_f64(seconds)))
    }

    fn check(&mut self) -> Result<(), Failure> {
        if self.wrong { Err(Failure::new(Status::Wrong, "the output was not written")) } else { Ok(()) }
    }

    fn check_elsewhere(&mut self, config: &Config) -> Result<(), Failure> {
        match self.behaviours[variant(config)] {
            Behaviour::WrongElsewhere => Err(Failure::new(Status::Wrong, "on 1x1x1")),
            _ => Ok(()),
        }
    }
}

type BySize = Box<dyn Fn(&Config) -> Vec<Behaviour>>;

pub(super) struct SimulatedExecutor {
    machine: Rc<RefCell<Machine>>,
    behaviours: Vec<Behaviour>,
    /// How many times longer than its behaviour says a call takes, for each problem.
    pub scales: Vec<f64>,
    /// Gives the behaviours on each problem, in place of those that all share.
    pub by_size: Option<BySize>,
    pub interrupt_at_s: f64,
    runner: Option<Runner<Simulated>>,
}

impl SimulatedExecutor {
    pub(super) fn new(behaviours: &[Behaviour], seed: u64) -> Self {
        let mut machine = Machine {
            rng: Xoshiro256PlusPlus::seed_from_u64(seed),
            now_s: 0.0,
            slowness: 0.0,
            crowded: 0.0,
            processes: 0,
        };
        machine.slowness = DRIFT * machine.normal();
        let machine = Rc::new(RefCell::new(machine));
        Self {
            machine,
            behaviours: behaviours.to_vec(),
            scales: vec![1.0],
            by_size: None,
            interrupt_at_s: f64::INFINITY,
            runner: None,
        }
    }

    pub(super) fn crowd(&mut self, share: f64) {
        self.machine.borrow_mut().crowded = share;
    }

    /// Winds the clock back to the deadline or the interruption, if the last step ran past one.
    fn on_time(&mut self, deadline: Duration) -> Result<(), Fault> {
        let stop_s = deadline.as_secs_f64().min(self.interrupt_at_s);
        let mut machine = self.machine.borrow_mut();
        if machine.now_s <= stop_s {
            return Ok(());
        }
        (machine.now_s, self.runner) = (stop_s, None);
        Err(if stop_s == self.interrupt_at_s { Fault::Interrupted } else { Fault::Late })
    }
}

impl Executor for SimulatedExecutor {
    fn now(&self) -> Duration {
        Duration::from_secs_f64(self.machine.borrow().now_s)
    }

    fn start(&mut self, problem: usize, key: &Config, deadline: Duration) -> Result<(), Fault> {
        self.machine.borrow_mut().pass(START_S);
        self.machine.borrow_mut().processes += 1;
        let behaviours = self.by_size.as_ref().map_or(self.behaviours.clone(), |behaviours| behaviours(key));
        let (machine, scale) = (self.machine.clone(), self.scales.get(problem).copied().unwrap_or(1.0));
        self.runner = Some(Runner::new(Simulated {
            machine,
            behaviours,
            scale,
            offsets: HashMap::new(),
            wrong: false,
            has_leftovers: false,
        }));
        self.on_time(deadline)
    }

    fn is_running(&self) -> bool {
        self.runner.is_some()
    }

    fn ask(&mut self, request: Request, deadline: Duration) -> Result<Reply, Fault> {
        // Watching a simulated kernel takes its time, and shows nothing.
        let request = match request {
            Request::Observe(config, calls) => Request::Repeat(config, 3 * calls + 1),
            request => request,
        };
        let reply = self.runner.as_mut().unwrap().answer(request);
        self.on_time(deadline)?;
        self.runner.take_if(|_| reply.as_ref().is_err_and(|failure| failure.status == Status::Crashed));
        reply.map_err(Fault::Failed)
    }
}
