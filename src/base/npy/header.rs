//! The header of an array file. npyz parses it, but trusts it, so it is screened first.

use std::fmt::Display;
use std::io::{self, Read};

use crate::base::dtype::Dtype;
use npyz::{DType, Endianness, NpyHeader, Order};

use crate::base::encoding::lossy;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// The longest header that format version 1 can hold. Only structured arrays need more.
const MAX_HEADER_BYTES: usize = 65_535;
/// As in NumPy.
const MAX_AXES: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub shape: Vec<usize>,
    pub dtype: Dtype,
    pub fortran_order: bool,
}

/// Where and how a file keeps its values.
pub(super) struct Layout {
    pub header: Header,
    pub big_endian: bool,
    pub data_start: u64,
}

impl Layout {
    pub(super) fn read(file: impl Read, file_length: u64) -> io::Result<Self> {
        let mut bytes = Vec::new();
        file.take(12 + MAX_HEADER_BYTES as u64).read_to_end(&mut bytes)?;
        let (text_start, data_start) = locate_text(&bytes)?;
        screen(bytes.get(text_start..data_start).ok_or_else(cut_short)?)?;

        let parsed = NpyHeader::from_reader(bytes.as_slice()).map_err(|error| {
            // Keep only the first line, because a syntax error goes on to print the whole header.
            malformed(error.to_string().lines().next().unwrap_or_default())
        })?;
        let DType::Plain(stored) = parsed.dtype() else { return Err(unsupported("structured records")) };
        let dtype = Dtype::of(&stored).map_err(|what| unsupported(format!("{what} ({stored})")))?;
        let layout = Self {
            header: Header {
                shape: parsed.shape().iter().map(|&side| side as usize).collect(),
                dtype,
                fortran_order: parsed.order() == Order::Fortran,
            },
            big_endian: stored.endianness() == Endianness::Big,
            data_start: data_start as u64,
        };

        let needed = data_start as u128 + layout.count() as u128 * dtype.size() as u128;
        if u128::from(file_length) < needed {
            let shape = &layout.header.shape;
            return Err(refusal(format!("it is truncated: shape {shape:?} needs {needed} bytes, not {file_length}")));
        }
        Ok(layout)
    }

    pub(super) fn count(&self) -> usize {
        self.header.shape.iter().product()
    }
}

/// Where the header's text starts and ends.
fn locate_text(bytes: &[u8]) -> io::Result<(usize, usize)> {
    let (start, length) = match bytes.strip_prefix(MAGIC) {
        Some(&[1, 0, a, b, ..]) => (10, u16::from_le_bytes([a, b]).into()),
        Some(&[2 | 3, 0, a, b, c, d, ..]) => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        Some(&[major, minor, _, _, _, _, ..]) => {
            return Err(refusal(format!("format version {major}.{minor} is not supported")));
        }
        Some(_) => return Err(cut_short()),
        None if bytes.starts_with(b"PK") => {
            return Err(refusal("it is an .npz or other zip archive; save the one array with numpy.save"));
        }
        None => return Err(refusal("it is not a .npy file")),
    };
    if length > MAX_HEADER_BYTES {
        return Err(refusal(format!("its header claims {length} bytes, past the limit of {MAX_HEADER_BYTES}")));
    }
    Ok((start, start + length))
}

/// Accepts only a flat dictionary with one shape of a sensible size. npyz takes exponential time on nested brackets,
/// and does not check the product of the sides for overflow.
fn screen(text: &[u8]) -> io::Result<()> {
    let has = |part: &[u8]| text.windows(part.len()).any(|window| window == part);
    if has(b"[(") {
        return Err(unsupported("structured records"));
    }
    if has(b"M8") || has(b"m8") {
        return Err(unsupported("dates or durations"));
    }
    let count = |bracket: u8| text.iter().filter(|&&byte| byte == bracket).count();
    let shape = match [b'{', b'[', b'('].map(count) {
        [1, 0, 1] => text.split(|&byte| byte == b'(').nth(1),
        _ => None,
    };
    let shape = shape.and_then(|rest| rest.split(|&byte| byte == b')').next());
    let shape = lossy(shape.ok_or_else(|| malformed("expected a dictionary with one shape"))?);
    let sides: Vec<&str> = shape.split(',').map(str::trim).filter(|side| !side.is_empty()).collect();
    if sides.len() > MAX_AXES {
        return Err(refusal(format!("it has {} axes, past the limit of {MAX_AXES}", sides.len())));
    }
    if !sides.iter().all(|side| side.bytes().all(|byte| byte.is_ascii_digit())) {
        return Err(malformed("the shape is not a tuple of whole numbers"));
    }
    // Count a side of zero as one, because a zero would hide an overflow in the product of the other sides.
    let size = sides.iter().try_fold(1, |size: usize, side| size.checked_mul(side.parse::<usize>().ok()?.max(1)));
    size.map(drop).ok_or_else(|| refusal("its shape is too large to address"))
}

pub(super) fn refusal(cause: impl Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

fn unsupported(what: impl Display) -> io::Error {
    refusal(format!("it holds {what}; only booleans, integers and floats of up to 64 bits are supported"))
}

fn malformed(detail: &str) -> io::Error {
    refusal(format!("its header is malformed: {detail}"))
}

fn cut_short() -> io::Error {
    refusal("it is truncated within its header")
}
