//! How a command names a kernel and its problem. The flags of each built-in kernel come from the registry.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::{OsStringValueParser, PathBufValueParser, TypedValueParser, ValueParser};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use super::flags::{Sizes, offering};
use crate::base::config::Named;
use crate::base::error::{Error, Result, suggestion};
use crate::engine::kernel::{Field, KernelSpec, NamedValues};
use crate::kernels::builtin::Registration;
use crate::kernels::registry::{self, BUILT_INS};
use crate::kernels::user::KernelFile;
use crate::runtime::device::DeviceKind;

/// A kernel and its problem, as they were typed.
pub(super) enum TypedKernel {
    BuiltIn { kernel: &'static Registration, device: DeviceKind, values: NamedValues },
    File { path: PathBuf, sizes: NamedValues },
}

impl TypedKernel {
    /// The built-in `kernel` with the device and problem in `matches`, which come from its [`subcommand`].
    pub(super) fn built_in(kernel: &'static Registration, matches: &ArgMatches) -> Self {
        let device = matches.get_one("device").copied().unwrap_or(DeviceKind::Cpu);
        Self::BuiltIn { kernel, device, values: values(kernel, matches) }
    }

    /// Paths are relative to `folder`, which is empty for the current one.
    pub(super) fn open_in(&self, folder: &Path) -> Result<(Box<dyn KernelSpec>, NamedValues)> {
        let (kernel, values) = match self {
            Self::BuiltIn { kernel, device, values } => (kernel.on(*device)?, values),
            Self::File { path, sizes } => (KernelFile::open(&folder.join(path))?, sizes),
        };
        let values = values.iter().map(|(name, text)| Ok((name, kernel.read_value(name, text, folder)?)));
        values.collect::<Result<_>>().map(|values| (kernel, values))
    }

    pub(super) fn open(&self) -> Result<(Box<dyn KernelSpec>, NamedValues)> {
        self.open_in(Path::new(""))
    }

    /// The command-line arguments that name this kernel and its problem.
    pub(super) fn words(&self) -> Vec<String> {
        let (mut words, prefix, values) = match self {
            Self::BuiltIn { kernel, values, .. } => (vec![kernel.info.name.into()], "--", values),
            Self::File { path, sizes } => (vec![path.to_string_lossy().into()], "--set=", sizes),
        };
        words.extend(values.iter().map(|(name, value)| format!("{prefix}{name}={}", value.display())));
        if let Self::BuiltIn { device, .. } = self
            && *device != DeviceKind::Cpu
        {
            words.push(format!("--device={}", device.name()));
        }
        words
    }
}

/// The flags `F` after a kernel: a built-in one as a subcommand, or a kernel file.
pub(super) struct WithKernel<F> {
    kernel: Option<TypedKernel>,
    flags: F,
}

impl<F> WithKernel<F> {
    pub(super) fn into_parts(self) -> Result<(TypedKernel, F)> {
        let built_ins = registry::names();
        let missing = || Error::input(format!("name a kernel: {built_ins} or a kernel file"));
        Ok((self.kernel.ok_or_else(missing)?, self.flags))
    }
}

impl<F: Args> Args for WithKernel<F> {
    fn augment_args(command: Command) -> Command {
        let file =
            Arg::new("file").value_name("KERNEL.toml").value_parser(PathBufValueParser::new().try_map(kernel_file));
        let built_ins = BUILT_INS.iter().map(|kernel| subcommand::<F>(kernel).about(kernel.info.about));
        F::augment_args(<Sizes>::augment_args(command.arg(file.help("A kernel file, in place of a built-in kernel"))))
            .subcommands(built_ins)
            .arg_required_else_help(true)
            .subcommand_value_name("KERNEL")
            .subcommand_help_heading("Built-in kernels")
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<F: FromArgMatches> FromArgMatches for WithKernel<F> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        // `--json` is the only flag that may come before the name of a built-in kernel.
        let is_typed =
            |id: &clap::Id| id != "json" && matches.value_source(id.as_str()) == Some(ValueSource::CommandLine);
        let has_own_arguments = matches.ids().any(is_typed);
        if let Some((kernel, matches)) = chosen_built_in(matches) {
            if has_own_arguments {
                let message = format!("name one kernel, and put the flags after `{}`\n", kernel.info.name);
                return Err(clap::Error::raw(ErrorKind::ArgumentConflict, message));
            }
            return Ok(Self {
                kernel: Some(TypedKernel::built_in(kernel, matches)),
                flags: F::from_arg_matches(matches)?,
            });
        }
        let path = matches.get_one::<PathBuf>("file");
        let sizes = <Sizes>::from_arg_matches(matches)?.0;
        let kernel = path.map(|path| TypedKernel::File { path: path.clone(), sizes });
        Ok(Self { kernel, flags: F::from_arg_matches(matches)? })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

/// Refuses a word that has no extension and names no file, because it is most likely a misspelt built-in kernel.
fn kernel_file(path: PathBuf) -> Result<PathBuf> {
    if path.exists() || path.extension().is_some() {
        return Ok(path);
    }
    let hint = suggestion(&path.to_string_lossy(), BUILT_INS.iter().map(|kernel| kernel.info.name));
    Err(Error::input(format!("it is neither a file nor a built-in kernel; {hint}")))
}

/// The subcommand for `kernel`, with the flags of its problem and the flags `F`.
pub(super) fn subcommand<F: Args>(kernel: &Registration) -> Command {
    F::augment_args(Command::new(kernel.info.name).args(problem_flags(kernel)).arg(device_flag()))
}

/// The built-in kernel that is the subcommand in `matches`, with its own matches.
pub(super) fn chosen_built_in(matches: &ArgMatches) -> Option<(&'static Registration, &ArgMatches)> {
    matches.subcommand().and_then(|(name, matches)| Some((registry::built_in(name)?, matches)))
}

pub(super) fn problem_flags(kernel: &Registration) -> impl Iterator<Item = Arg> {
    kernel.info.fields.iter().map(|field: &'static Field| {
        let flag = Arg::new(field.name).long(field.name).value_name(field.placeholder).help(field.help);
        let parser = match field.check {
            Some(_) => {
                offering((field.choices)(), OsStringValueParser::new().try_map(|text| field.read(&text, Path::new(""))))
            }
            None => ValueParser::path_buf(),
        };
        flag.value_parser(parser).allow_hyphen_values(field.check.is_some()).help_heading("Problem")
    })
}

/// The values of [`problem_flags`] that were given.
pub(super) fn values(kernel: &Registration, matches: &ArgMatches) -> NamedValues {
    let given = |field: &Field| Some((field.name, OsString::from(matches.get_raw(field.name)?.next()?)));
    kernel.info.fields.iter().filter_map(given).collect()
}

pub(super) fn device_flag() -> Arg {
    Arg::new("device")
        .long("device")
        .value_name("DEVICE")
        .default_value("cpu")
        .value_parser(offering(DeviceKind::names(), |text: &str| text.parse::<DeviceKind>()))
        .help("Where the kernel runs; cuda is the first GPU that CUDA_VISIBLE_DEVICES shows")
        .help_heading("Problem")
}
