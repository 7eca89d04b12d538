// The tuned filter as a PyTorch operator: torch.ops.smooth.gaussian(volume, sigma).
#define Py_LIMITED_API 0x03090000
#include <Python.h>

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <autotune.h>
#include <torch/library.h>

#include <memory>
#include <string>
#include <vector>

namespace {

void check(autotune_status status) { TORCH_CHECK(status == AUTOTUNE_OK, autotune_last_error()); }

// Making a plan reads the cache, so each thread keeps its last one.
const autotune_gauss3d *plan_for(const at::Tensor &volume, double sigma) {
    TORCH_CHECK(volume.is_cpu() && volume.scalar_type() == at::kFloat, "the volume must be float32, on the CPU");
    TORCH_CHECK(volume.dim() >= 1 && volume.dim() <= 3, "the volume must have 1, 2 or 3 dimensions");
    thread_local std::shared_ptr<autotune_gauss3d> plan;
    thread_local std::pair<std::vector<int64_t>, double> planned;
    const auto wanted = std::make_pair(volume.sizes().vec(), sigma);
    if (!plan || planned != wanted) {
        autotune_gauss3d_problem problem{};
        problem.ndim = volume.dim();
        for (size_t axis = 0; axis < problem.ndim; axis++) {
            problem.shape[axis] = volume.size(axis);
            problem.sigma[axis] = sigma;
        }
        autotune_gauss3d *made;
        check(autotune_gauss3d_create(&problem, nullptr, &made));
        plan.reset(made, autotune_gauss3d_destroy);
        planned = wanted;
    }
    return plan.get();
}

at::Tensor gaussian(const at::Tensor &volume, double sigma) {
    const autotune_gauss3d *plan = plan_for(volume, sigma);
    const at::Tensor input = volume.contiguous();
    at::Tensor output = at::empty(input.sizes(), input.options());
    check(autotune_gauss3d_run(plan, input.data_ptr(), output.data_ptr(), input.numel()));
    return output;
}

std::string source(const at::Tensor &volume, double sigma) {
    autotune_origin origin;
    check(autotune_gauss3d_origin(plan_for(volume, sigma), &origin));
    return origin.source_name;
}

} // namespace

TORCH_LIBRARY(smooth, library) {
    library.def("gaussian(Tensor volume, float sigma) -> Tensor");
    library.def("source(Tensor volume, float sigma) -> str");
}

TORCH_LIBRARY_IMPL(smooth, CPU, library) {
    library.impl("gaussian", &gaussian);
    library.impl("source", &source);
}

// The module is empty: importing it registers the operators.
PyMODINIT_FUNC PyInit_smooth() {
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "smooth", nullptr, -1, nullptr};
    return PyModule_Create(&module);
}
