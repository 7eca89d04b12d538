//! Checks in the disassembly that the inner loops are inlined vector code. A missed inline changes no result, and a
//! clock is too noisy to test with.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

#[path = "../src/engine/measure/observe/code.rs"]
#[expect(dead_code, reason = "the profiler uses more of it")]
mod code;

use code::mnemonic;
use iced_x86::{FlowControl, Instruction, Register};

/// The instruction mix of one function.
#[derive(Debug, Default)]
struct Mix {
    /// Fused multiply-adds, by vector size in bytes and whether they are on `f64`.
    fmas: Vec<(usize, bool)>,
    additions: usize,
    /// Between the first and the last fused multiply-add.
    calls: usize,
    /// Of whole vectors.
    spills: usize,
    /// The vector instructions, without digits, of each loop that has no call, no inner branch and nothing on the stack, with their
    /// size in bytes.
    clean_loops: Vec<Vec<(String, usize)>>,
}

fn clean_loops(code: &[Instruction]) -> Vec<Vec<(String, usize)>> {
    let is_plain = |each: &Instruction| each.flow_control() == FlowControl::Next && each.memory_base() != Register::RSP;
    let vector = |each: &Instruction| (mnemonic(each).replace(char::is_numeric, ""), each.op0_register().size());
    let bodies = code::loops(code).into_iter().map(|body| &code[body.start..body.end - 1]);
    let clean = bodies.filter(|body| body.iter().all(is_plain));
    clean.map(|body| body.iter().map(vector).filter(|(_, size)| *size >= 32).collect()).collect()
}

fn mix(code: &[Instruction]) -> Mix {
    let is_fma = |instruction: &Instruction| mnemonic(instruction).starts_with("Vfmadd");
    let Some((first, last)) = code.iter().position(is_fma).zip(code.iter().rposition(is_fma)) else {
        return Mix { clean_loops: clean_loops(code), ..Mix::default() };
    };
    let is_spill = |each: &&Instruction| each.memory_base() == Register::RSP && each.op1_register().size() >= 32;
    let kind = |fma: &Instruction| (fma.op0_register().size(), mnemonic(fma).ends_with('d'));
    Mix {
        fmas: code.iter().filter(|each| is_fma(each) && mnemonic(each).contains('p')).map(kind).collect(),
        additions: code.iter().filter(|each| mnemonic(each).starts_with("Vaddp")).count(),
        calls: code[first..last].iter().filter(|each| each.mnemonic() == iced_x86::Mnemonic::Call).count(),
        spills: code[first..=last].iter().filter(is_spill).count(),
        clean_loops: clean_loops(code),
    }
}

fn functions() -> Vec<(String, Mix)> {
    let bytes = std::fs::read(env!("CARGO_BIN_EXE_autotune")).unwrap();
    let functions = code::functions(&object::File::parse(&*bytes).unwrap());
    functions.iter().map(|function| (function.symbol.to_owned(), mix(&function.decoded()))).collect()
}

#[test]
fn no_vector_operation_is_left_as_a_function_of_its_own() {
    // Dependencies have integer intrinsics of their own: on bytes, on whole registers and on narrow vectors. A loop of
    // ours would leave its arithmetic too.
    let is_theirs = |name: &str| name.contains("_epi8") || name.contains("_si256");
    let is_wide = |name: &str| (name.contains("_mm256") || name.contains("_mm512")) && !is_theirs(name);
    let is_intrinsic =
        |name: &str| is_wide(name) || name.contains("_mm") && (name.contains("_ps") || name.contains("_pd"));
    // The traits are matched without their folder, so that moving them cannot silence this test.
    let is_method = |name: &str| {
        name.contains("$u20$as$u20$autotune..") && (name.contains("..Simd$LT$") || name.contains("..Lanes"))
    };
    let is_operation = |name: &str| is_intrinsic(name) || is_method(name);
    let outlined: Vec<String> =
        functions().into_iter().map(|(name, _)| name).filter(|name| is_operation(name)).collect();
    assert!(outlined.is_empty(), "{outlined:#?}");
}

#[test]
fn every_radius_has_straight_line_vector_code_without_calls_and_with_few_spills() {
    let functions = functions();
    for kind in [(32, false), (32, true), (64, false), (64, true)] {
        // With four accumulators, each distance takes four additions and four multiply-adds.
        for radius in 2..=16 {
            let is_kernel = |mix: &&Mix| mix.fmas == vec![kind; 4 * radius] && mix.additions == 4 * radius;
            let kernels = Vec::from_iter(
                functions.iter().map(|(_, mix)| mix).filter(is_kernel).map(|mix| (mix.calls, mix.spills)),
            );
            // Four lanes make the x pass share loads between its sums, and the spills cost about what those loads would.
            let most_spills = if kind == (32, true) { radius } else { radius / 2 };
            let clean = kernels.iter().filter(|&&(calls, spills)| calls == 0 && spills <= most_spills).count();
            assert!(clean >= 2, "radius {radius} on {kind:?} lacks a clean pass; calls and spills: {kernels:?}");
        }
    }
}

#[test]
fn every_reduction_has_a_loop_of_nothing_but_its_arithmetic_for_each_unroll_factor() {
    let loops = Vec::from_iter(functions().into_iter().flat_map(|(_, mix)| mix.clean_loops));
    let arithmetic: [&[&str]; 11] = [
        &["Vaddps"],
        &["Vaddpd"],
        &["Vfmaddps"],
        &["Vfmaddpd"],
        &["Vpaddd"],
        &["Vpaddq"],
        &["Vpmaxsd"],
        &["Vpminsd"],
        &["Vpmaxud"],
        &["Vpmaxud", "Vpmaxsd"],
        &["Vpmaxud", "Vpminud"],
    ];
    for (names, bytes) in arithmetic.into_iter().flat_map(|names| [(names, 32), (names, 64)]) {
        for unroll in [1, 2, 4] {
            let vectors = unroll * 256 / bytes;
            let is_it = |body: &Vec<(String, usize)>| {
                let count = |name: &str| body.iter().filter(|each| each.0.starts_with(name) && each.1 == bytes).count();
                names.iter().all(|name| count(name) == vectors)
                    && count("Vmov") <= vectors
                    && count("Vmov") + names.len() * vectors == body.len()
            };
            assert!(loops.iter().any(is_it), "no loop takes {unroll} rows with {names:?} on {bytes} bytes");
        }
    }
}
