//! Reading x86-64 machine code: a file's functions, their loops, and what those are made of.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

use std::collections::HashSet;
use std::ops::Range;

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register,
};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use serde::{Deserialize, Serialize};

/// A function of an ELF file.
pub struct Function<'a> {
    /// As the linker knows it.
    pub symbol: &'a str,
    address: u64,
    bytes: &'a [u8],
}

/// Those that have a symbol, each once.
pub fn functions<'a>(file: &object::File<'a>) -> Vec<Function<'a>> {
    let function = |symbol: object::Symbol<'a, '_>| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let bytes = section.data_range(symbol.address(), symbol.size()).ok()??;
        Some(Function { symbol: symbol.name().ok()?, address: symbol.address(), bytes })
    };
    let mut seen = HashSet::new();
    let symbols = file.symbols().chain(file.dynamic_symbols());
    symbols
        .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0 && seen.insert(symbol.address()))
        .filter_map(function)
        .collect()
}

impl Function<'_> {
    /// The vector code of every built-in kernel is in functions of one name, so those go by their caller's among `all`.
    pub(super) fn name(&self, all: &[Self]) -> String {
        let caller = self.symbol.contains("4pulp").then(|| all.iter().find(|other| other.leads_to(self.address)));
        format!("{:#}", rustc_demangle::demangle(caller.flatten().unwrap_or(self).symbol))
    }

    /// Whether it has the bytes of a call or a jump to `target`. Decoding a whole program would take far longer.
    fn leads_to(&self, target: u64) -> bool {
        self.bytes.windows(5).zip(self.address + 5..).any(|(bytes, next)| match *bytes {
            [0xe8 | 0xe9, a, b, c, d] => next.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()) == target,
            _ => false,
        })
    }

    pub(super) fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.bytes.len() as u64
    }

    /// Its instructions.
    pub fn decoded(&self) -> Vec<Instruction> {
        Decoder::with_ip(64, self.bytes, self.address, DecoderOptions::NONE).into_iter().collect()
    }
}

/// The instructions from each jump's target back up to the jump, where they can run again and again.
pub fn loops(code: &[Instruction]) -> Vec<Range<usize>> {
    let target = |at: usize| {
        let is_jump =
            matches!(code[at].flow_control(), FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch);
        code.binary_search_by_key(&code[at].near_branch_target(), Instruction::ip).ok().filter(|_| is_jump)
    };
    // Code that was moved out of line jumps back too, but nothing leads from there to the jump again.
    let repeats = |body: &Range<usize>| {
        let (mut reached, mut next) = (vec![false; body.len()], vec![body.start]);
        while let Some(at) = next.pop() {
            if body.contains(&at) && !std::mem::replace(&mut reached[at - body.start], true) {
                let flow = code[at].flow_control();
                let goes_on =
                    !matches!(flow, FlowControl::UnconditionalBranch | FlowControl::Return | FlowControl::Exception);
                next.extend(target(at).into_iter().chain(goes_on.then_some(at + 1)));
            }
        }
        reached[body.len() - 1]
    };
    (0..code.len()).filter_map(|at| Some(target(at).filter(|&start| start <= at)?..at + 1)).filter(repeats).collect()
}

/// The mnemonic, as in `Vfmadd231ps`.
pub fn mnemonic(instruction: &Instruction) -> String {
    format!("{:?}", instruction.mnemonic())
}

/// What some instructions are. One may count under several heads: a multiply-add from memory is also a load.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mix {
    pub instructions: usize,
    pub fmas: usize,
    /// The other arithmetic in vector registers, on one value or several.
    pub arithmetic: usize,
    /// The widest operands of either kind, or 0 if all are single values.
    pub vector_bits: usize,
    pub broadcasts: usize,
    /// These two leave out the stack.
    pub loads: usize,
    pub stores: usize,
    pub prefetches: usize,
    /// Stores to the stack, and loads from it.
    pub spills: usize,
    pub reloads: usize,
    pub calls: usize,
}

impl Mix {
    /// Of the `part` of a function's `code`.
    pub fn of(code: &[Instruction], part: Range<usize>) -> Self {
        let has_frame = code.iter().any(|each| {
            (each.mnemonic(), each.op0_register(), each.op1_register()) == (Mnemonic::Mov, Register::RBP, Register::RSP)
        });
        let (mut mix, mut factory) =
            (Self { instructions: part.len(), ..Self::default() }, InstructionInfoFactory::new());
        for instruction in &code[part] {
            let name = mnemonic(instruction).to_lowercase();
            let stem = name.trim_start_matches('v');
            let starts = |stem: &str, heads: &[&str]| heads.iter().any(|head| stem.starts_with(head));
            let register = instruction.op0_register();
            let is_fma = starts(stem, &["fmadd", "fmsub", "fnmadd", "fnmsub"]);
            let operations = ["add", "sub", "mul", "madd", "div", "sqrt", "min", "max"];
            if is_fma || register.is_vector_register() && starts(stem.trim_start_matches('p'), &operations) {
                *if is_fma { &mut mix.fmas } else { &mut mix.arithmetic } += 1;
                let is_single = !stem.starts_with('p') && (stem.ends_with("ss") || stem.ends_with("sd"));
                mix.vector_bits = mix.vector_bits.max(if is_single { 0 } else { 8 * register.size() });
            }
            // Before AVX, a broadcast is a shuffle that takes the first lane for every lane.
            let is_splat = matches!(stem, "shufps" | "pshufd") && instruction.immediate8() == 0 || stem == "movddup";
            mix.broadcasts += usize::from(stem.contains("broadcast") || instruction.is_broadcast() || is_splat);
            mix.prefetches += usize::from(stem.starts_with("prefetch"));
            mix.calls += usize::from(stem == "call");
            if instruction.is_stack_instruction() {
                continue;
            }
            for memory in factory.info(instruction).used_memory() {
                use OpAccess::*;
                let is_stack = memory.base() == Register::RSP || has_frame && memory.base() == Register::RBP;
                let (read, written) =
                    if is_stack { (&mut mix.reloads, &mut mix.spills) } else { (&mut mix.loads, &mut mix.stores) };
                *read += usize::from(matches!(memory.access(), Read | CondRead | ReadWrite | ReadCondWrite));
                *written += usize::from(matches!(memory.access(), Write | CondWrite | ReadWrite | ReadCondWrite));
            }
        }
        mix
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_code_goes_by_the_name_of_its_caller() {
        let caller = Function { symbol: "_ZN6across3runE", address: 0x100, bytes: &[0x90, 0xe9, 0xfa, 0, 0, 0] };
        let all = [caller, Function { symbol: "_ZN4pulp3impE", address: 0x200, bytes: &[0xc3] }];
        assert_eq!([all[1].name(&all), all[1].name(&[])], ["across::run", "pulp::imp"]);
    }

    #[test]
    fn a_loop_is_found_and_counted_and_a_jump_back_from_cold_code_is_no_loop() {
        let bytes = [
            &[0xc4, 0xe2, 0x7d, 0x18, 0x0a][..], // vbroadcastss ymm1, [rdx]
            &[0xc4, 0xe2, 0x75, 0xb8, 0x06],     // again: vfmadd231ps ymm0, ymm1, [rsi]
            &[0xc5, 0xfc, 0x11, 0x04, 0x24],     // vmovups [rsp], ymm0
            &[0xc5, 0xfa, 0x58, 0x14, 0x24],     // vaddss xmm2, xmm0, [rsp]
            &[0xc5, 0xfc, 0x11, 0x07],           // vmovups [rdi], ymm0
            &[0x0f, 0x18, 0x0e],                 // prefetcht0 [rsi]
            &[0x48, 0xff, 0xc9],                 // dec rcx
            &[0x75, 0xe5],                       // jne again
            &[0xc3],                             // done: ret
            &[0xeb, 0xfd],                       // jmp done
        ]
        .concat();
        let code = Function { symbol: "", address: 0x1000, bytes: &bytes }.decoded();
        assert_eq!(loops(&code), vec![1..8; 1]);
        let (instructions, vector_bits, [fmas, arithmetic, loads, stores, prefetches, spills, reloads]) =
            (7, 256, [1; 7]);
        let expected = Mix {
            instructions,
            vector_bits,
            fmas,
            arithmetic,
            loads,
            stores,
            prefetches,
            spills,
            reloads,
            ..Mix::default()
        };
        assert_eq!(Mix::of(&code, 1..8), expected);
        assert_eq!((Mix::of(&code, 0..10).broadcasts, Mix::of(&code, 3..4).vector_bits), (1, 0));
    }
}
