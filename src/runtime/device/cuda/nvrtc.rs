//! Finding an NVRTC that suits the GPU and its driver. A machine often has several, and pip's are on no search path.

use std::ffi::{c_char, c_int, c_void};
use std::path::{Path, PathBuf};

use glob::Pattern;
use libloading::Library;
use once_cell::race::OnceBox;

use crate::base::error::{Error, Result};
use crate::runtime::device::Gpu;
use crate::runtime::device::identity::dotted;

const OLDEST: u32 = 12;
/// What the system's loader is asked for, the library's name as a pattern, and that of its companion.
const NAMES: (&[&str], &str, &str) = if cfg!(windows) {
    (&["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"], "nvrtc64_*_0.dll", "nvrtc-builtins64_*.dll")
} else {
    (&["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"], "libnvrtc.so.[0-9][0-9]", "libnvrtc-builtins.so.[0-9]*")
};
/// Where the library lies in a toolkit or in a conda environment, and in a folder of Python's packages.
const IN_TOOLKIT: [&str; 5] = ["lib64", "lib", "bin", "bin/x64", "Library/bin"];
const IN_PACKAGES: [&str; 3] = ["nvidia/*/lib", "nvidia/*/bin", "nvidia/*/bin/x86_64"];

pub(super) type Unit = *mut c_void;
type Text = *const c_char;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        /// The functions of nvrtc.h that are used. Most return a status, which is 0 for success.
        #[allow(non_snake_case)]
        pub(super) struct Functions {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl Functions {
            /// # Safety
            /// `library` is NVRTC, and stays loaded.
            unsafe fn of(library: &Library) -> Option<Self> {
                // SAFETY: the types are those of nvrtc.h.
                Some(Self { $($name: *unsafe { library.get(stringify!($name)) }.ok()?,)* })
            }
        }
    };
}

functions! {
    nvrtcVersion(*mut c_int, *mut c_int) -> c_int;
    nvrtcGetErrorString(c_int) -> Text;
    nvrtcGetNumSupportedArchs(*mut c_int) -> c_int;
    nvrtcGetSupportedArchs(*mut c_int) -> c_int;
    nvrtcCreateProgram(*mut Unit, Text, Text, c_int, *const Text, *const Text) -> c_int;
    nvrtcDestroyProgram(*mut Unit) -> c_int;
    nvrtcAddNameExpression(Unit, Text) -> c_int;
    nvrtcCompileProgram(Unit, c_int, *const Text) -> c_int;
    nvrtcGetProgramLogSize(Unit, *mut usize) -> c_int;
    nvrtcGetProgramLog(Unit, *mut c_char) -> c_int;
    nvrtcGetCUBINSize(Unit, *mut usize) -> c_int;
    nvrtcGetCUBIN(Unit, *mut c_char) -> c_int;
    nvrtcGetLoweredName(Unit, Text, *mut Text) -> c_int;
}

pub(super) struct Nvrtc {
    pub functions: Functions,
    pub version: [u32; 2],
    folder: PathBuf,
    architectures: Vec<c_int>,
    _libraries: Vec<Library>,
}

impl Nvrtc {
    /// The first that can compile for `gpu`, and whose code its driver can run.
    pub(super) fn suiting(gpu: &Gpu) -> Result<&'static Self> {
        // The library has a hundred megabytes, so each is loaded only when those before it do not suit, and only once.
        static CANDIDATES: OnceBox<Vec<(PathBuf, OnceBox<Option<Nvrtc>>)>> = OnceBox::new();
        let candidates = CANDIDATES.get_or_init(|| Box::new(paths().map(|path| (path, OnceBox::new())).collect()));
        let mut faults = Vec::new();
        for nvrtc in candidates.iter().flat_map(|(path, loaded)| loaded.get_or_init(|| Box::new(Self::load(path)))) {
            let Some(fault) = nvrtc.fault(gpu) else { return Ok(nvrtc) };
            faults.extend((!faults.contains(&fault)).then_some(fault));
        }
        let is_for_13 = gpu.driver[0] >= 13 && gpu.capability >= [7, 5];
        let package = if is_for_13 { "nvidia-cuda-nvrtc==13.*" } else { "nvidia-cuda-nvrtc-cu12" };
        faults.extend(faults.is_empty().then(|| "NVRTC, the run-time compiler of CUDA, is missing".into()));
        Err(Error::failed(format!("{}; install one that suits, with `pip install '{package}'`", faults.join("; "))))
    }

    fn load(path: &Path) -> Option<Self> {
        // SAFETY: loading NVIDIA's libraries runs only their own initialisers, and they are never unloaded. Each call
        // writes its locals, and the list has the length that NVRTC asked for.
        unsafe {
            let library = Library::new(path).ok()?;
            let functions = Functions::of(&library)?;
            let (mut major, mut minor, mut count) = (0, 0, 0);
            (functions.nvrtcVersion)(&mut major, &mut minor);
            (functions.nvrtcGetNumSupportedArchs)(&mut count);
            let mut architectures = vec![0; count.max(1) as usize];
            (functions.nvrtcGetSupportedArchs)(architectures.as_mut_ptr());
            // Another library may have loaded it from anywhere. NVRTC asks for its companion by name alone, which works
            // for a folder off the search path only if the companion is loaded too.
            let folder = file_of(functions.nvrtcVersion as _).unwrap_or(path.into()).parent()?.to_owned();
            let companions = matches(&folder, NAMES.2).filter(|_| folder.is_absolute());
            let _libraries = companions.filter_map(|path| Library::new(path).ok()).chain([library]).collect();
            Some(Self { functions, version: [major as u32, minor as u32], folder, architectures, _libraries })
        }
    }

    fn fault(&self, gpu: &Gpu) -> Option<String> {
        let [nvrtc, driver, capability] = [self.version, gpu.driver, gpu.capability].map(dotted);
        if self.version[0] < OLDEST {
            Some(format!("NVRTC {nvrtc} is too old"))
        } else if self.version[0] > gpu.driver[0] {
            Some(format!("NVRTC {nvrtc} is too new for a driver for CUDA {driver}"))
        } else {
            let is_known = self.architectures.contains(&architecture(gpu));
            (!is_known)
                .then(|| format!("NVRTC {nvrtc} cannot compile for {}, of compute capability {capability}", gpu.model))
        }
    }

    /// The folders of headers such as `cuda_fp16.h`, which NVRTC comes without. From CUDA 13, CUB's are in `cccl`.
    pub(super) fn header_folders(&self) -> impl Iterator<Item = PathBuf> {
        let named = std::env::var_os("CUDA_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let own = self
            .folder
            .parent()
            .into_iter()
            .flat_map(|root| [root.into(), root.with_file_name("cuda_runtime"), root.with_file_name("cuda_cccl")]);
        let usual = named.is_none().then(|| "/usr/local/cuda".into());
        let roots = named.into_iter().chain(own).chain(usual);
        roots.flat_map(|root| ["include", "include/cccl"].map(|name| root.join(name))).filter(|path| path.is_dir())
    }
}

/// The library that holds `function`, where the system can tell.
fn file_of(function: *const c_void) -> Option<PathBuf> {
    #[cfg(unix)]
    // SAFETY: the call fills the zeroed description, whose name is then a C string.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(function, &mut found) != 0).then(|| super::text(found.dli_fname).into())
    }
    #[cfg(not(unix))]
    {
        let _ = function;
        None
    }
}

pub(super) fn architecture(gpu: &Gpu) -> c_int {
    (10 * gpu.capability[0] + gpu.capability[1]) as c_int
}

/// Every NVRTC that may be there: the system's, those of the active toolkit or environment, and then any other.
fn paths() -> impl Iterator<Item = PathBuf> {
    let listed = |name: &str| std::env::split_paths(&std::env::var_os(name).unwrap_or_default()).collect::<Vec<_>>();
    let prefix_of = |program: PathBuf| Some(program.parent()?.parent()?.to_owned());
    let mut prefixes = ["CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"].map(listed).concat();
    // A Python that was started from its environment has that place in its first argument, and not in its own path.
    prefixes.extend(std::env::args_os().next().and_then(|program| prefix_of(program.into())));
    prefixes.extend(listed("PATH").into_iter().filter_map(|folder| prefix_of(folder.join("program"))));
    prefixes.extend(std::env::home_dir().map(|home| home.join(".local")));
    prefixes.extend(matches(Path::new("/usr/local"), "cuda*"));
    // A relative path could load a library from whatever folder the program was started in.
    prefixes.retain(|prefix| prefix.is_absolute());

    let in_packages = |packages: PathBuf| IN_PACKAGES.map(|pattern| matches(&packages, pattern)).into_iter().flatten();
    let packages_of =
        |prefix: &Path| matches(prefix, "lib*/python3*/*-packages").chain([prefix.join("Lib/site-packages")]);
    let mut folders: Vec<_> =
        listed("PYTHONPATH").into_iter().filter(|path| path.is_absolute()).flat_map(in_packages).collect();
    for prefix in prefixes {
        folders.extend(
            IN_TOOLKIT.map(|name| prefix.join(name)).into_iter().chain(packages_of(&prefix).flat_map(in_packages)),
        );
    }
    NAMES.0.iter().map(PathBuf::from).chain(folders.into_iter().flat_map(|folder| matches(&folder, NAMES.1)))
}

/// The paths that `pattern` matches within `folder`, with the highest version first.
fn matches(folder: &Path, pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let found = glob::glob(&format!("{}/{pattern}", Pattern::escape(&folder.to_string_lossy())));
    found.into_iter().flatten().flatten().collect::<Vec<_>>().into_iter().rev()
}
