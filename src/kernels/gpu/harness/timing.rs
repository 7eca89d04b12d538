//! The harness of any problem on a GPU, timed by the GPU's events.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::images::Images;
use super::rotation::Rotation;
use super::throttle::Throttle;
use super::{GpuProblem, Launcher};
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::engine::measure::answer::Tolerance;
use crate::engine::measure::strict::Strictness;
use crate::engine::measure::{ClockRates, Doubt, Failure, Floor, Harness, Kernel, OnDevice, Runner};
use crate::engine::stats::{median, rounded};
use crate::runtime::device::{Device, Function, Image, Program, Stopwatch};

/// Each variant keeps the host-side times of up to this many launches.
const LAUNCHES_KEPT: usize = 1000;

/// What all the problems of a process share.
pub(crate) struct GpuContext {
    device: Device,
    images: Images,
    stopwatch: Stopwatch,
    throttle: RefCell<Throttle>,
}

impl GpuContext {
    pub(crate) fn compile(&self, program: &Program) -> Result<Image, Failure> {
        self.images.get(program)
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }
}

pub(crate) struct GpuHarness {
    context: Rc<GpuContext>,
    problem: Box<dyn GpuProblem>,
    rotation: Rotation,
    /// Whether the next run starts from poisoned outputs.
    poisoned: bool,
    /// The times to copy the arrays to the GPU and back. They are measured when first needed.
    copies_ms: Option<[f64; 2]>,
}

pub(crate) struct GpuVariant {
    launcher: Box<dyn Launcher>,
    spilled_bytes: Option<u64>,
    launches_ms: RefCell<Vec<f64>>,
}

impl GpuHarness {
    /// Creates a harness on the first visible GPU. Compiled programs are kept in `scratch` for later workers.
    pub(crate) fn new(problem: Box<dyn GpuProblem>, scratch: &Path) -> Result<Self> {
        let device = Device::open(0)?;
        let images = Images::new(device.gpu(), scratch);
        let image = images.get(&Stopwatch::program()).map_err(|failure| Error::failed(failure.detail))?;
        let (stopwatch, cache_bytes) = (Stopwatch::new(&device, &image)?, device.gpu().l2_bytes);
        let throttle = RefCell::new(Throttle::new(device.gpu().clock_reader()));
        Self::on(Rc::new(GpuContext { device, images, stopwatch, throttle }), problem, cache_bytes)
    }

    fn on(context: Rc<GpuContext>, mut problem: Box<dyn GpuProblem>, cache_bytes: usize) -> Result<Self> {
        let rotation = Rotation::new(&context.device, &problem.arrays(), cache_bytes)?;
        Ok(Self { context, problem, rotation, poisoned: false, copies_ms: None })
    }

    fn program(&self, config: &Config) -> Result<Program, Failure> {
        self.problem.program(config, self.context.device.gpu()).map_err(Failure::build)
    }

    /// Verifies `config` on each of `problems`. Each comes with a description for failure messages.
    fn verify_each(&self, problems: Vec<(String, Box<dyn GpuProblem>)>, config: &Config) -> Result<(), Failure> {
        let programs =
            problems.iter().filter_map(|(_, problem)| problem.program(config, self.context.device.gpu()).ok());
        self.context.images.compile_all(programs, None);
        problems.into_iter().try_for_each(|(name, problem)| {
            let harness = Self::on(self.context.clone(), problem, 0).map_err(Failure::build);
            let verified = harness.and_then(|harness| Runner::new(harness).verify(config.clone()));
            verified.map(drop).map_err(|failure| failure.within(format!("with {name}")))
        })
    }

    /// Times the upload and the download by the host's clock. Like a plan, it uses ordinary host memory.
    fn time_copies(&mut self) -> Result<[f64; 2]> {
        let (arrays, rotation, device) = (self.problem.arrays(), &self.rotation, &self.context.device);
        let outputs = arrays.iter().zip(rotation.arrays()).filter(|(array, _)| array.is_output);
        let mut outputs: Vec<_> = outputs.map(|(array, span)| (span, vec![1; array.bytes])).collect();
        let time = |copy: &mut dyn FnMut() -> Result<()>| {
            let once = |_| {
                let began = Instant::now();
                copy().and_then(|()| device.finish()).map(|()| began.elapsed().as_secs_f64() * 1e3)
            };
            (0..3).map(once).collect::<Result<Vec<_>>>().map(|times| rounded(median(&times)))
        };
        let there = time(&mut || rotation.upload(&arrays))?;
        Ok([there, time(&mut || outputs.iter_mut().try_for_each(|(span, host)| span.download(host)))?])
    }

    fn facts(&mut self, variant: &GpuVariant) -> Result<OnDevice> {
        let [upload_ms, download_ms] = self.copies_ms.map_or_else(|| self.time_copies(), Ok)?;
        self.copies_ms = Some([upload_ms, download_ms]);
        let most = |of: fn(&Function) -> usize| variant.launcher.functions().iter().map(of).max().unwrap_or(0);
        Ok(OnDevice {
            registers: most(Function::registers),
            spilled_bytes: variant.spilled_bytes,
            shared_bytes: most(Function::shared_bytes),
            launch_ms: rounded(median(&variant.launches_ms.borrow())),
            upload_ms,
            download_ms,
        })
    }
}

impl Kernel for GpuHarness {
    type Variant = GpuVariant;

    fn build(&mut self, config: &Config) -> Result<GpuVariant, Failure> {
        let image = self.context.compile(&self.program(config)?)?;
        let launcher = self.problem.load(&self.context.device, config, &image).map_err(Failure::build)?;
        Ok(GpuVariant { launcher, spilled_bytes: image.spilled_bytes, launches_ms: RefCell::default() })
    }

    fn poison(&mut self) {
        self.poisoned = true;
    }

    /// After a fault the context is lost, and the tuner replaces this process.
    fn run(&mut self, variant: &GpuVariant) -> Result<Option<Duration>, Failure> {
        let is_checked = std::mem::take(&mut self.poisoned);
        let lap = loop {
            self.rotation.advance().map_err(Failure::crashed)?;
            let arrays = self.rotation.arrays();
            if is_checked {
                self.problem.poison(&arrays)?;
            }
            let lap = self.context.stopwatch.time(|| variant.launcher.launch(&arrays)).map_err(Failure::crashed)?;
            if is_checked || !self.context.throttle.borrow_mut().spoiled_the_call() {
                break lap;
            }
        };
        let mut launches = variant.launches_ms.borrow_mut();
        if launches.len() < LAUNCHES_KEPT {
            launches.push(lap.to_launch.as_secs_f64() * 1e3);
        }
        Ok(Some(lap.on_device))
    }

    fn check(&mut self) -> Result<(), Failure> {
        self.rotation.check_margins()?;
        self.problem.check(&self.context, &self.rotation.arrays())?;
        // The check may have launched a reference.
        self.rotation.check_margins()
    }

    fn check_elsewhere(&mut self, config: &Config) -> Result<(), Failure> {
        let problems = self.problem.elsewhere(config).map_err(Failure::build)?;
        self.verify_each(problems, config)
    }
}

impl Harness for GpuHarness {
    fn compile(&mut self, configs: &[Config], timeout: Option<Duration>) -> Result<(), Failure> {
        self.context.images.compile_all(configs.iter().filter_map(|config| self.program(config).ok()), timeout);
        configs.iter().take(1).try_for_each(|first| self.context.images.get(&self.program(first)?).map(drop))
    }

    fn tolerance(&mut self) -> Option<&mut Tolerance> {
        self.problem.tolerance()
    }

    fn doubt(&mut self) -> Option<Doubt> {
        self.problem.doubt()
    }

    fn verify_strictly(&mut self, config: &Config, strictness: Strictness) -> Result<(), Failure> {
        let variant = self.build(config)?;
        for _ in 0..strictness.runs {
            self.poison();
            self.run(&variant)?;
            self.check()?;
            self.rotation.check_inputs(&self.problem.arrays())?;
        }
        self.verify_each(self.problem.variations(), config)
    }

    fn take_clock_rates(&mut self) -> ClockRates {
        std::mem::take(&mut self.context.throttle.borrow_mut().rates)
    }

    fn on_device(&mut self, variant: &GpuVariant) -> Option<Result<OnDevice, Failure>> {
        Some(self.facts(variant).map_err(Failure::crashed))
    }

    fn floor(&mut self) -> Option<Result<Floor, Failure>> {
        let ([bytes, multiply_adds], stopwatch) = (self.problem.work()?, &self.context.stopwatch);
        let floor = stopwatch.multiply_adds_per_ms().and_then(|per_ms| {
            Ok(Floor { arithmetic_ms: multiply_adds / per_ms, memory_ms: bytes / stopwatch.bytes_per_ms()? })
        });
        Some(floor.map_err(Failure::crashed))
    }
}
