//! A program that uses the tuned filter and none of the tuner.
//!
//! ```text
//! cargo run --release -- gauss3d --shape 128x256x256 --sigma 2 --budget 20s
//! cargo run --release --no-default-features --example production
//! ```

use std::time::Instant;

use autotune::{Gauss3d, Source};

fn main() -> Result<(), autotune::Error> {
    let shape = [128, 256, 256];
    let volume: Vec<f32> = (0..shape.iter().product()).map(|index: usize| (index % 251) as f32).collect();
    let mut smoothed = vec![0.0; volume.len()];

    // Building reads the cache. Do it once, and share the plan among threads if you like.
    let blur = Gauss3d::builder(shape).sigma(2.0).build()?;
    if blur.origin().source() == Source::Default {
        eprintln!("not tuned: {}", blur.origin().reason());
    }

    for call in 1..=3 {
        let start = Instant::now();
        blur.run(&volume, &mut smoothed)?;
        println!("call {call}: {:.1?}", start.elapsed());
    }
    println!("{} configuration: {}", blur.origin().source(), blur.config());
    Ok(())
}
