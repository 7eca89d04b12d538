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
