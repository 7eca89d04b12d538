"""The filters of ``scipy.ndimage``, as thin layers over the two native engines."""

from .convolution import convolve, correlate
from .derivatives import gaussian_gradient_magnitude, gaussian_laplace, laplace
from .gaussian import GaussianFilter, gaussian_filter, gaussian_filter1d
from .separable import convolve1d, correlate1d, prewitt, sobel, uniform_filter, uniform_filter1d

__all__ = [
    "GaussianFilter",
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "gaussian_filter",
    "gaussian_filter1d",
    "gaussian_gradient_magnitude",
    "gaussian_laplace",
    "laplace",
    "prewitt",
    "sobel",
    "uniform_filter",
    "uniform_filter1d",
]
