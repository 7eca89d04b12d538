//! Streams a file's values into C order, a cache-sized tile at a time.
//!
//! A Fortran-order file is a stack of planes, one for each index of the last axis. A tile is the same stretch of
//! several neighbouring planes, so both the reads and the runs of output are contiguous. A C-order file is the
//! case of one axis, whose planes are single values.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::decode::Decoded;
use super::header::{Layout, refusal};

/// Not a power of two, which would put a tile's planes in the same cache sets.
const LONGEST_STRETCH: usize = 2_040;
const TILE_VALUES: usize = 64 * LONGEST_STRETCH;

pub(super) struct Reader {
    pub layout: Layout,
    file: File,
    bytes: Vec<u8>,
}

impl Reader {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        // Check the file's type before opening it, because opening a pipe could block for ever.
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(refusal(if metadata.is_dir() { "it is a folder" } else { "it is not a regular file" }));
        }
        let file = File::open(path)?;
        Ok(Self { layout: Layout::read(&file, metadata.len())?, file, bytes: Vec::new() })
    }

    /// Passes every value to `visit` once, in contiguous runs. Each run comes with its first index in C order.
    pub(super) fn for_each_run<R: Decoded>(mut self, visit: &mut dyn FnMut(usize, &[R])) -> io::Result<()> {
        let count = self.layout.count();
        if count == 0 {
            return Ok(());
        }
        let mut sides = if self.layout.header.fortran_order { self.layout.header.shape.clone() } else { vec![count] };
        sides.retain(|&side| side > 1);
        let planes = sides.pop().unwrap_or(1);
        let plane_length = count / planes;
        let stretch = plane_length.min(LONGEST_STRETCH);
        let band = planes.min(TILE_VALUES / stretch);
        let (mut tile, mut run) = (vec![R::default(); band * stretch], vec![R::default(); band]);

        for first_plane in (0..planes).step_by(band) {
            let run = &mut run[..band.min(planes - first_plane)];
            let mut rows = Rows::new(&sides, planes);
            for start in (0..plane_length).step_by(stretch) {
                let stretch = stretch.min(plane_length - start);
                let tile = &mut tile[..run.len() * stretch];
                // Whole planes lie end to end, so one read fetches them all.
                let piece = if stretch == plane_length { tile.len() } else { stretch };
                for (plane, reals) in (first_plane..).zip(tile.chunks_mut(piece)) {
                    self.fetch(plane * plane_length + start, reals)?;
                }
                for position in 0..stretch {
                    run.iter_mut().zip(tile.chunks_exact(stretch)).for_each(|(real, plane)| *real = plane[position]);
                    visit(rows.next_start() + first_plane, run);
                }
            }
        }
        Ok(())
    }

    /// Fills `reals` from the file's value number `first` on.
    fn fetch(&mut self, first: usize, reals: &mut [impl Decoded]) -> io::Result<()> {
        let dtype = self.layout.header.dtype;
        self.bytes.resize(reals.len() * dtype.size(), 0);
        self.file.seek(SeekFrom::Start(self.layout.data_start + first as u64 * dtype.size() as u64))?;
        self.file.read_exact(&mut self.bytes)?;
        dtype.decode(&self.bytes, self.layout.big_endian, reals);
        Ok(())
    }
}

/// The rows of a C-order array, visited with the first axis changing fastest.
struct Rows {
    axes: Vec<Axis>,
    start: usize,
}

struct Axis {
    side: usize,
    stride: usize,
    index: usize,
}

impl Rows {
    fn new(sides: &[usize], row_length: usize) -> Self {
        let stride = |axis: usize| row_length * sides[axis + 1..].iter().product::<usize>();
        let axes = sides.iter().enumerate().map(|(axis, &side)| Axis { side, stride: stride(axis), index: 0 });
        Self { axes: axes.collect(), start: 0 }
    }

    fn next_start(&mut self) -> usize {
        let start = self.start;
        for axis in &mut self.axes {
            if axis.index + 1 < axis.side {
                axis.index += 1;
                self.start += axis.stride;
                break;
            }
            self.start -= axis.index * axis.stride;
            axis.index = 0;
        }
        start
    }
}
