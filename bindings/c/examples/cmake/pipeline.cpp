// Smooths a scan where it is, and loads the configuration of a kernel of its own, with what these commands store:
//
//     autotune gauss3d --shape 16x24x32 --sigma 2
//     autotune init && autotune tune kernel.toml
#include <autotune.h>

#include <cstdint>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <vector>

namespace {

void check(autotune_status status) {
    if (status != AUTOTUNE_OK) throw std::runtime_error(autotune_last_error());
}

template <class Handle> std::shared_ptr<Handle> owned(Handle *handle, void (*destroy)(Handle *)) {
    return {handle, destroy};
}

auto make_blur(std::size_t z, std::size_t y, std::size_t x, double sigma) {
    autotune_gauss3d_problem problem{};
    problem.ndim = 3;
    problem.shape[0] = z, problem.shape[1] = y, problem.shape[2] = x;
    problem.sigma[0] = problem.sigma[1] = problem.sigma[2] = sigma;
    problem.dtype = AUTOTUNE_DTYPE_U16;
    autotune_gauss3d *plan;
    check(autotune_gauss3d_create(&problem, nullptr, &plan));
    return owned(plan, autotune_gauss3d_destroy);
}

auto look_up(const char *kernel, const char *problem) {
    autotune_config *config;
    check(autotune_lookup(kernel, problem, nullptr, nullptr, &config));
    return owned(config, autotune_config_destroy);
}

} // namespace

int main() try {
    autotune_origin origin;
    std::vector<std::uint16_t> scan(16 * 24 * 32, 700);
    const auto blur = make_blur(16, 24, 32, 2.0);
    check(autotune_gauss3d_run_in_place(blur.get(), scan.data(), scan.size()));
    check(autotune_gauss3d_origin(blur.get(), &origin));
    std::cout << "filter: " << origin.source_name << " (" << origin.reason << ")\nvoxel: " << scan[0] << '\n';

    const auto config = look_up("my-sum", "n=1000000");
    std::int64_t block = 1024; // A miss leaves it as it is.
    autotune_config_integer(config.get(), "block", &block);
    check(autotune_config_origin(config.get(), &origin));
    std::cout << "my-sum: " << origin.source_name << " (" << origin.reason << ")\nblock: " << block << '\n';
} catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
