use std::fs;

use tempfile::NamedTempFile;

use super::*;
use crate::base::dtype::Dtype;
use crate::base::error::ErrorKind;

fn read<T: Clone + Default>(path: &Path, convert: impl Fn(f64) -> T) -> Result<Vec<T>> {
    let mut values = vec![T::default(); inspect(path)?.shape.iter().product()];
    read_into(path, &mut values, convert).map(|()| values)
}

fn array(version: u8, descr: &str, fortran_order: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran_order { "True" } else { "False" };
    let text = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    let length = (text.len() as u32).to_le_bytes();
    [b"\x93NUMPY", &[version, 0][..], &length[..if version == 1 { 2 } else { 4 }], text.as_bytes(), data].concat()
}

fn stored(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    file
}

fn values(bytes: &[u8]) -> Vec<f64> {
    read(stored(bytes).path(), |real| real).unwrap()
}

#[test]
fn every_real_type_is_read_in_both_byte_orders_and_every_version() {
    let cases: [(&str, Dtype, &[u8], f64); 12] = [
        ("b1", Dtype::Bool, &[2], 1.0),
        ("u1", Dtype::U8, &[200], 200.0),
        ("u2", Dtype::U16, &60_000_u16.to_le_bytes(), 6e4),
        ("u4", Dtype::U32, &4_000_000_000_u32.to_le_bytes(), 4e9),
        ("u8", Dtype::U64, &10_u64.pow(19).to_le_bytes(), 1e19),
        ("i1", Dtype::I8, &[0xfe], -2.0),
        ("i2", Dtype::I16, &(-300_i16).to_le_bytes(), -300.0),
        ("i4", Dtype::I32, &(-70_000_i32).to_le_bytes(), -7e4),
        ("i8", Dtype::I64, &(-5_000_000_000_i64).to_le_bytes(), -5e9),
        ("f2", Dtype::F16, &[0x00, 0xbe], -1.5),
        ("f4", Dtype::F32, &0.375_f32.to_le_bytes(), 0.375),
        ("f8", Dtype::F64, &0.1_f64.to_le_bytes(), 0.1),
    ];
    for (code, dtype, little, expected) in cases {
        let big: Vec<u8> = little.iter().rev().copied().collect();
        for (version, order, data) in [(1, '<', little), (2, '>', &big), (3, '<', little)] {
            let bytes = array(version, &format!("'{order}{code}'"), false, "1, 2", &data.repeat(2));
            assert_eq!(inspect(stored(&bytes).path()), Ok(Header { shape: vec![1, 2], dtype, fortran_order: false }));
            assert_eq!(values(&bytes), [expected; 2], "{order}{code}");
        }
    }
}

#[test]
fn fortran_order_becomes_c_order_across_tile_edges() {
    let shapes: [&[usize]; 8] =
        [&[], &[5], &[2, 3, 4], &[3, 0, 2], &[3, 1, 2, 5, 1], &[47, 45, 67], &[2, 70_001], &[5_000, 3]];
    for shape in shapes {
        let count = shape.iter().product::<usize>();
        let c_index = |position: usize| {
            shape.iter().fold((0, position), |(index, rest), side| (index * side + rest % side, rest / side)).0
        };
        let data: Vec<u8> = (0..count).flat_map(|position| (c_index(position) as u32).to_le_bytes()).collect();
        let sides: String = shape.iter().map(|side| format!("{side},")).collect();
        let read = values(&array(1, "'<u4'", true, &sides, &data));
        assert!(read.into_iter().eq((0..count).map(|index| index as f64)), "{shape:?}");
    }
}

#[test]
fn what_is_written_is_read_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.npy");
    let volume: Vec<f32> = (0..150_000).map(|index| index as f32 / 8.0).collect();
    write(&path, &[30, 50, 100], &volume).unwrap();
    assert_eq!(inspect(&path), Ok(Header { shape: vec![30, 50, 100], dtype: Dtype::F32, fortran_order: false }));
    assert_eq!(read(&path, |real| real as f32), Ok(volume));
    assert_eq!(write(&path, &[3], &[1_u8]).unwrap_err().kind(), ErrorKind::BadInput);
    assert_eq!(write(&path.join("inside"), &[1], &[1_u8]).unwrap_err().kind(), ErrorKind::Failed);
}

#[test]
fn a_refusal_names_the_path_and_the_cause() {
    let typed = |descr: &str| array(1, descr, false, "1,", &[0; 32]);
    let shaped = |shape: &str| array(1, "'<f4'", false, shape, &[0; 32]);
    for (bytes, cause) in [
        (typed("'<c8'"), "complex numbers (<c8)"),
        (typed("'<f16'"), "long doubles"),
        (typed("'|O'"), "Python objects"),
        (typed("'<U3'"), "strings"),
        (typed("'<M8[ns]'"), "dates or durations"),
        (typed("[('x', '<f4')]"), "structured records"),
        (typed("'<f3'"), "malformed"),
        (typed(&"[".repeat(5_000)), "malformed"),
        (shaped("3, 3"), "shape [3, 3] needs"),
        (shaped("-1,"), "not a tuple of whole numbers"),
        (shaped("0xffffffffff, 0xffffffffff"), "not a tuple of whole numbers"),
        (shaped("0, 4294967296, 4294967296"), "too large"),
        (shaped(&"1,".repeat(65)), "65 axes"),
        (array(4, "'<f4'", false, "", &[0; 4]), "version 4.0"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".into(), "claims 4294967295 bytes"),
        (b"PK\x03\x04".into(), ".npz"),
        (b"1,2,3\n".into(), "not a .npy file"),
    ] {
        let file = stored(&bytes);
        let error = inspect(file.path()).unwrap_err();
        let message = error.to_string();
        assert!(message.contains(cause) && message.contains(file.path().to_str().unwrap()), "{cause}: {message}");
        assert_eq!((error.kind(), read(file.path(), |real| real)), (ErrorKind::BadInput, Err(error)));
    }
    assert!(inspect(tempfile::tempdir().unwrap().path()).unwrap_err().to_string().ends_with("it is a folder"));
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let bytes = array(2, "'<i2'", false, "2,", &[1, 0, 2, 0]);
    assert!((0..bytes.len()).all(|length| inspect(stored(&bytes[..length]).path()).is_err()));
}
