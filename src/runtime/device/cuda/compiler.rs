//! From CUDA C++ to machine code for one GPU, with NVRTC.

use std::ffi::{CString, c_int};

use super::nvrtc::{Functions, Nvrtc, Unit, architecture};
use super::text;
use crate::base::error::{Error, Result};
use crate::runtime::device::{Gpu, Image, Program};

/// Makes machine code and not PTX. The driver then compiles nothing, so its minor version may be older than NVRTC's.
pub(super) fn compile(program: &Program, gpu: &Gpu, afresh: bool) -> Result<Image> {
    let nvrtc = Nvrtc::suiting(gpu)?;
    macro_rules! nvrtc {
        ($function:ident($($argument:expr),*)) => {
            checked(&nvrtc.functions, stringify!($function), (nvrtc.functions.$function)($($argument),*))
        };
    }
    // The definitions go into the source, because as options they would also affect NVRTC's own header.
    let definitions = program.definitions.iter().map(|(name, value)| format!("#define {name} {value}\n"));
    let source = c_string(&format!("{}#line 1\n{}", definitions.collect::<String>(), program.source))?;
    let mut options = vec!["--ptxas-options=-v".to_owned()];
    if !program.options.iter().any(|option| option.starts_with("-arch") || option.starts_with("--gpu-architecture")) {
        options.push(format!("--gpu-architecture=sm_{}", architecture(gpu)));
    }
    // NVRTC has had a cache since 12.9.
    if afresh && gpu.compiler >= [12, 9] {
        options.push("--no-cache".into());
    }
    options.extend(program.options.iter().cloned());
    options.extend(nvrtc.header_folders().map(|folder| format!("--include-path={}", folder.display())));
    let options = options.iter().map(|option| c_string(option)).collect::<Result<Vec<_>>>()?;
    let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let kernels = program.kernels.iter().map(|kernel| c_string(kernel)).collect::<Result<Vec<_>>>()?;
    let variables = program.variables.iter().map(|name| c_string(&format!("&{name}"))).collect::<Result<Vec<_>>>()?;
    let (file, none) = (c_string(&program.file)?, std::ptr::null());
    let mut unit = Owned(std::ptr::null_mut(), &nvrtc.functions);
    // SAFETY: the strings outlive the calls, and each buffer has the size that NVRTC gave.
    unsafe {
        nvrtc!(nvrtcCreateProgram(&mut unit.0, source.as_ptr(), file.as_ptr(), 0, none, none))?;
        kernels.iter().chain(&variables).try_for_each(|name| nvrtc!(nvrtcAddNameExpression(unit.0, name.as_ptr())))?;
        let compiled = nvrtc!(nvrtcCompileProgram(unit.0, pointers.len() as i32, pointers.as_ptr()));
        let mut size = 0;
        nvrtc!(nvrtcGetProgramLogSize(unit.0, &mut size))?;
        let mut log = vec![0; size + 1];
        nvrtc!(nvrtcGetProgramLog(unit.0, log.as_mut_ptr()))?;
        let log = text(log.as_ptr());
        // NVRTC reports a name that it cannot find as an error in a file of its own.
        let hint = if log.starts_with("__nv_name_map") {
            "; the source lacks a kernel or a constant that is named"
        } else {
            ""
        };
        compiled.map_err(|error| Error::failed(format!("{error}{hint}\n{}", complaints(&log))))?;
        nvrtc!(nvrtcGetCUBINSize(unit.0, &mut size))?;
        if size == 0 {
            return Err(Error::failed("NVRTC made no machine code; an architecture must be an sm_ one"));
        }
        let mut cubin = vec![0_u8; size];
        nvrtc!(nvrtcGetCUBIN(unit.0, cubin.as_mut_ptr().cast()))?;
        let symbol = |kernel: &CString| {
            let mut name = std::ptr::null();
            nvrtc!(nvrtcGetLoweredName(unit.0, kernel.as_ptr(), &mut name)).map(|()| text(name))
        };
        Ok(Image {
            binary: cubin,
            symbols: kernels.iter().map(symbol).collect::<Result<_>>()?,
            variables: variables.iter().map(symbol).collect::<Result<_>>()?,
            spilled_bytes: spills(&log),
        })
    }
}

struct Owned<'a>(Unit, &'a Functions);

impl Drop for Owned<'_> {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: NVRTC made it, and nothing refers to it any more.
            unsafe { (self.1.nvrtcDestroyProgram)(&mut self.0) };
        }
    }
}

fn checked(functions: &Functions, call: &str, status: c_int) -> Result<()> {
    // SAFETY: NVRTC gives a static string for any status.
    let meaning = || unsafe { text((functions.nvrtcGetErrorString)(status)) };
    if status == 0 { Ok(()) } else { Err(Error::failed(format!("{call} failed with {}", meaning()))) }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::input("a kernel's source, name and options cannot hold a zero byte"))
}

/// The `log` without the assembler's statistics, which would come before the error and hide it.
fn complaints(log: &str) -> String {
    let is_statistic = |line: &&str| line.starts_with("ptxas info") || line.ends_with("bytes spill loads");
    log.trim().lines().filter(|line| !is_statistic(line)).collect::<Vec<_>>().join("\n")
}

/// The assembler reports on each function: "8 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads".
fn spills(log: &str) -> Option<u64> {
    let stores = log.split(',').filter_map(|part| part.trim().strip_suffix(" bytes spill stores")?.parse::<u64>().ok());
    stores.reduce(u64::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_not_buried_under_statistics() {
        let log = "ptxas info    : 0 bytes gmem\nptxas  .  0 bytes spill loads\nptxas error   : too much shared data\n";
        assert_eq!(complaints(log), "ptxas error   : too much shared data");
    }

    #[test]
    fn spills_are_added_up_and_silence_is_not_zero() {
        let line = |bytes| format!("ptxas  .  8 bytes stack frame, {bytes} bytes spill stores, 9 bytes spill loads\n");
        assert_eq!([line(0), line(12) + &line(30), String::new()].map(|log| spills(&log)), [Some(0), Some(42), None]);
    }
}
