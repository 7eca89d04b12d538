// Smooths a volume and sums it, with what these commands store:
//
//     autotune gauss3d --shape 16x24x32 --sigma 2
//     autotune reduce --op sum --len 12288
//     cc smooth.c $(pkg-config --cflags --libs autotune) -o smooth
#include <autotune.h>
#include <stdio.h>
#include <stdlib.h>

enum { Z = 16, Y = 24, X = 32, VOXELS = Z * Y * X };

static void check(autotune_status status) {
    if (status != AUTOTUNE_OK) {
        fprintf(stderr, "error: %s\n", autotune_last_error());
        exit(1);
    }
}

int main(void) {
    static float volume[VOXELS], smoothed[VOXELS];
    volume[(Z / 2 * Y + Y / 2) * X + X / 2] = 1000;
    autotune_origin origin;

    // Making a plan reads the cache. Do it once, and share the plan among threads if you like.
    autotune_gauss3d_problem problem = {.ndim = 3, .shape = {Z, Y, X}, .sigma = {2, 2, 2}};
    autotune_gauss3d *blur;
    check(autotune_gauss3d_create(&problem, NULL, &blur));
    check(autotune_gauss3d_run(blur, volume, smoothed, VOXELS));
    check(autotune_gauss3d_origin(blur, &origin));
    printf("filter: %s (%s)\n", origin.source_name, origin.reason);
    autotune_gauss3d_destroy(blur);

    autotune_reduction *sum;
    autotune_scalar total;
    check(autotune_reduction_create(AUTOTUNE_OP_SUM, AUTOTUNE_DTYPE_F32, VOXELS, NULL, &sum));
    check(autotune_reduction_run(sum, smoothed, NULL, VOXELS, &total));
    check(autotune_reduction_origin(sum, &origin));
    printf("sum: %s (%s)\ntotal: %.1f\n", origin.source_name, origin.reason, total.real);
    autotune_reduction_destroy(sum);
    return 0;
}
