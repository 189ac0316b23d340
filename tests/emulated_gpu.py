"""A stand-in for CuPy that runs kernels.cu on the host's threads, and is as strict about whose arrays are whose."""

import ctypes
import re
import subprocess
import uuid
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
from scipy.linalg import get_lapack_funcs, solve_triangular

from tepi.parallel.gpu import Gpu

RUNTIME = r"""
#include <atomic>
#include <barrier>
#include <bit>
#include <math.h>
#include <thread>
#include <vector>
#define __global__
#define __device__
#define __shared__ static
struct Place { unsigned x; };
static thread_local Place threadIdx, blockIdx;
static const Place blockDim{3}, gridDim{2};
static std::barrier<> meeting(blockDim.x);
static void __syncthreads() { meeting.arrive_and_wait(); }
static void __threadfence_block() { std::atomic_thread_fence(std::memory_order_seq_cst); }
static unsigned __float_as_uint(float x) { return std::bit_cast<unsigned>(x); }
static float __uint_as_float(unsigned x) { return std::bit_cast<float>(x); }
template <class T> void atomicExch(T* at, T x) { std::atomic_ref<T>(*at).exchange(x); }
template <class T> void atomicAdd(T* at, T x) { std::atomic_ref<T>(*at).fetch_add(x); }
template <class T> void atomicMin(T* at, T x) {
    std::atomic_ref<T> shared(*at);
    for (T old = shared; x < old && !shared.compare_exchange_weak(old, x);) {}
}
template <class... Arguments> void launch(void (*kernel)(Arguments...), void** packed) {
    std::vector<std::jthread> threads;
    for (unsigned thread = 0; thread < blockDim.x; ++thread)
        threads.emplace_back([=] {
            for (threadIdx.x = thread, blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x, __syncthreads())
                [&]<size_t... N>(std::index_sequence<N...>) { kernel(*(Arguments*)packed[N]...); }
                (std::index_sequence_for<Arguments...>{});
        });
}
"""


def on_host(value):
    if isinstance(value, list | tuple):
        return type(value)(map(on_host, value))
    assert not (type(value) is np.ndarray and value.ndim), "a host array was mixed with the device's"
    return value.values if isinstance(value, DeviceArray) else value


def on_device(function):
    def call(*arguments, **options):
        result = function(*on_host(arguments), **{name: on_host(value) for name, value in options.items()})
        return tuple(map(DeviceArray, result)) if isinstance(result, tuple) else DeviceArray(result)

    return call


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, values):
        self.values = np.asarray(values)

    def __array__(self, *_, **__):
        raise TypeError("a device array was used on the host")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        result = on_device(getattr(ufunc, method))(*inputs, **options)
        return options["out"][0] if "out" in options else result

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        found = getattr(self.values, name)
        return on_device(found) if callable(found) else DeviceArray(found) if name == "T" else found

    def __getitem__(self, index):
        return DeviceArray(self.values[on_host(index)])

    def __setitem__(self, index, value):
        self.values[on_host(index)] = on_host(value)

    def __len__(self):
        return len(self.values)

    def __bool__(self):
        return bool(self.values)


class Module:
    def __init__(self, module):
        self._module = module
        self._on_failure = "ignore"
        self.linalg = SimpleNamespace(cholesky=on_device(self._cholesky), eigh=on_device(np.linalg.eigh))

    def __getattr__(self, name):
        return on_device(getattr(self._module, name))

    @contextmanager
    def errstate(self, linalg):
        self._on_failure = linalg
        try:
            yield
        finally:
            self._on_failure = "ignore"

    def _cholesky(self, symmetric):
        """As CuPy's does, this passes over a failure unless it was asked to raise."""
        factor, failed = get_lapack_funcs("potrf", (symmetric,))(symmetric, lower=True)
        if failed and self._on_failure == "raise":
            raise np.linalg.LinAlgError("Error reported by potrf in cuSOLVER")
        return np.ascontiguousarray(factor)

    def asarray(self, values):
        return DeviceArray(values.copy())

    def asnumpy(self, values):
        return values.values.copy()


def kernels_in(source):
    written_out, by_macro = r"__global__ void (?!name\b)(\w+)", r"^SUBSTEP\((\w+)"
    return re.findall(written_out, source) + re.findall(by_macro, source, re.MULTILINE)


def packed(argument):
    if isinstance(argument, DeviceArray):
        assert argument.values.flags.c_contiguous
        return ctypes.c_void_p(argument.values.ctypes.data)
    return {int: ctypes.c_longlong, float: ctypes.c_double}[type(argument)](argument)


def emulated_gpu(folder):
    def compile_kernels(source):
        entries = [f'extern "C" void run_{name}(void** p) {{ launch({name}, p); }}\n' for name in kernels_in(source)]
        path = folder / f"{uuid.uuid4().hex}.cpp"
        path.write_text(RUNTIME + source + "".join(entries))
        command = ["g++", "-std=c++20", "-O2", "-shared", "-fPIC", "-pthread", path, "-o", path.with_suffix(".so")]
        subprocess.run(command, check=True)
        library = ctypes.CDLL(str(path.with_suffix(".so")))

        def kernel_named(name):
            def launch(blocks, threads, arguments):
                values = [packed(argument) for argument in arguments]
                getattr(library, f"run_{name}")((ctypes.c_void_p * len(values))(*map(ctypes.addressof, values)))

            return launch

        return kernel_named

    module = Module(np)
    return Gpu(module, on_device(solve_triangular), module.errstate, compile_kernels, lambda: None)
