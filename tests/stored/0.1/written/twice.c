/* The code of command.toml and function.toml. */
#include <stdio.h>
#include <string.h>

int twice_plainly(char *copy, char *values, int *doubled, char *indices, char *noise, double *spare, size_t turns) {
    memcpy(copy, values, 2);
    doubled[0] *= 2, doubled[1] *= 2;
    volatile int count = 0;
    for (size_t turn = 0; turn < turns; turn += STEP) count += STEP;
    return count;
}

int twice(char *copy, char *values, int *doubled, char *indices, char *noise, double *spare, size_t turns) {
    return twice_plainly(copy, values, doubled, indices, noise, spare, turns);
}

int main(void) { return printf("sum=1 ms=%d\n", STEP) < 0; }
