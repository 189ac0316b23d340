"""The eikonal model's kernels for a device. Each takes and gives that device's arrays, unless it says otherwise."""

from tepi.eikonal import kernels, tangents
from tepi.eikonal.gpu_kernels import GpuKernels
from tepi.parallel.device import Device
from tepi.parallel.gpu import Gpu


class CpuKernels:
    simulate_beats = staticmethod(kernels.simulate_beats)
    add_weights = staticmethod(kernels.add_weights)
    carry_along_paths = staticmethod(tangents.carry_along_paths)
    binned_products = staticmethod(tangents.binned_products)
    conductivity_changes = staticmethod(tangents.conductivity_changes)


def kernels_on(device: Device) -> CpuKernels | GpuKernels:
    return GpuKernels(device) if isinstance(device, Gpu) else CpuKernels()
