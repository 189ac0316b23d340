"""The prior before any heart is seen, from published speeds, times and shapes. docs/method.md gives the sources."""

import numpy as np

# Each value has a mean and a standard deviation. Slownesses are logarithms of ms per mm.
NAMED = {
    # The whole wall, the RV, the endocardium and the septum.
    "slowness": [(0, 0.2), (0, 0.12), (-0.1, 0.25), (0, 0.08)],
    "fast_layer": [(-np.log(1.7), 0.45), (0, 0.15)],
    "reach": [(0.83, 0.1), (0, 0.06), (0, 0.12), (0, 0.12)],
    # A thin wall has nodes on its faces only, so their fibres must stand for the flatter ones between.
    "helix": [(0, 0.25), (0, 0.25), (0, 0.4), (-0.3, 0.3)],
    "along": [(-np.log(0.65), 0.12)],
    "across": [(-np.log(0.46), 0.25)],
    # Durrer's sequence, and delays in ms of the RV, of its septal face and of the base.
    "stimulus": [(1.1, 0.3), (0, 6), (0, 5), (12, 12)],
    # From the QRS onset, which the network's earliest part makes.
    "onset": [(8, 6)],
    # From the T wave's peak. Then its changes across the wall, across the septum, towards the base, and in the RV.
    "recovery": [(0, 30), (-15, 20), (0, 15), (5, 20), (0, 8), (0, 4)],
    "coupling": [(0.4, 0.5)],
    # Log ms of the upstroke and the final fall, the shares of the sag and the dome, log ms of those two, and the
    # notch's log ms and log sharpness.
    "shape": [(0.2, 0.3), (2.4, 0.6), (0.5, 0.3), (0, 0.12), (2.9, 0.4), (4.0, 0.2), (2.6, 0.35), (0.4, 0.3)],
    # Its depth, and how that grows across the free walls, the septum and the RV, and in the septum as a whole.
    "notch": [(0.05, 0.1), (0.2, 0.2), (0, 0.2), (0, 0.1), (0, 0.05)],
    "amplitude": [],
    # The wall's bulk conductivity is anisotropic too, which offsets that of its sources.
    "anisotropy": [(-0.8, 0.6)],
    # Log source strength of each face of the wall, and of the RV: a segmentation is a voxel out at best.
    "strength": [(0, 0.15), (0, 0.15), (0, 0.15), (-0.1, 0.25)],
    # At each of eight times: across the LV, the septum and the RV, towards the base, and in the RV.
    "plateau": [(0, sd) for sd in (0.025, 0.025, 0.025, 0.012, 0.008)] * 8,
    # In standard deviations of the lead basis's named errors, for a torso that was given and one that was assumed.
    "given_body": [(0, 1)] * 10,
    "assumed_body": [(0, 1)] * 10,
}
# The standard deviation of the smooth field that follows those values. Source strength is nearly even, or it could
# stand in for any scar.
FIELD_SDS = {
    "slowness": 0.08,
    "fast_layer": 0.2,
    "stimulus": 10.0,
    "recovery": 7.0,
    "notch": 0.03,
    "amplitude": 0.008,
    "strength": 0.05,
}


def starting_prior(wall):
    """The wall says how many values each field has, which is the same for every heart."""
    prior = {}
    for name, named in NAMED.items():
        pairs = list(named)
        if name in FIELD_SDS:
            basis = getattr(wall, f"{'purkinje' if name == 'stimulus' else name}_basis")
            pairs += [(0, FIELD_SDS[name])] * (basis.shape[1] - len(named))
        prior[name] = dict(zip(("mean", "sd"), np.array(pairs, float).T.tolist()))
    return prior
