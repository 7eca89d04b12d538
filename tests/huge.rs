//! A volume whose indices do not fit in 32 bits, signed.

use autotune::Gauss3d;

#[test]
fn more_than_two_billion_voxels_are_filtered_to_the_last() {
    let [depth, height, width] = [1300, 1290, 1285];
    let (voxels, plane) = (depth * height * width, height * width);
    assert!(voxels > 1 << 31);
    let mut volume = vec![0_u8; voxels];
    let centres = [plane + width + 1, voxels - plane - width - 2];
    centres.into_iter().for_each(|centre| volume[centre] = 192);
    let taps = [0.25, 0.5, 0.25];
    let filter = Gauss3d::builder([depth, height, width]).taps(0, taps).taps(1, taps).taps(2, taps);
    let plan = filter.build_for::<u8>().unwrap();

    let mut smoothed = vec![1; voxels];
    plan.run(&volume, &mut smoothed).unwrap();
    for centre in centres {
        assert_eq!([0, 1, width + 1, plane + width + 1].map(|offset| smoothed[centre + offset]), [24, 12, 6, 3]);
    }
    assert_eq!(smoothed.iter().map(|&value| u64::from(value)).sum::<u64>(), 2 * 192);
    plan.run_in_place(&mut volume).unwrap();
    assert!(volume == smoothed);
}

#[test]
fn sum_and_dot_of_64_mi_uniform_values_are_within_2e_7_in_any_configuration() {
    use autotune::{Reduction, op};
    use rand::{RngExt, SeedableRng};

    let mut rng = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(0);
    let [a, b] = [(); 2].map(|()| Vec::from_iter((0..64 << 20).map(|_| rng.random::<f32>())));
    let exact_sum: f64 = a.iter().map(|&a| f64::from(a)).sum();
    let exact_dot: f64 = a.iter().zip(&b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
    for text in ["", "threads=1,streams=1,accumulators=2", "threads=3,block=4096,schedule=guided", "isa=portable"] {
        let config: autotune::Config = text.parse().unwrap();
        let sum = Reduction::builder(op::Sum, a.len()).config(config.clone()).build().unwrap().run(&a);
        let dot = Reduction::builder(op::Dot, a.len()).config(config).build().unwrap().run(&a, &b).unwrap();
        let errors = [f64::from(sum) / exact_sum - 1.0, f64::from(dot) / exact_dot - 1.0];
        assert!(errors.iter().all(|error| error.abs() < 2e-7), "{errors:?} with {text}");
    }
}
