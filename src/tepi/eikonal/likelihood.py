"""How probable a recording is, given a modelled beat that is known to be imperfect.

The leads are mixed into channels whose errors are taken as independent. A channel's error in time is Gaussian,
with covariance  noise + α² M,  where M says what the model's errors look like and α how large they are. α is
found from the fit itself, and may differ between channels, so a poor model gives a broad posterior.
"""

import numpy as np
from scipy import linalg, ndimage

from tepi.arrays import Array
from tepi.eikonal.channels import Channels
from tepi.eikonal.constants import CONSTANTS, BodyErrors, ElectrogramErrors
from tepi.signals.beat import Beat

QRS_SAMPLE_MS = 4.0
LATER_SAMPLE_MS = 14.0
BASELINE_SAMPLES = 20
LOG_VARIANCE_STEP = 0.5
VARIANCE_COUNT = 16


def sampler_for(beat: Beat) -> Array:
    """Return smooth local means as samples × times. They lie close together in the QRS, and wider apart after it."""
    timing = beat.timing
    last_ms = beat.time_ms[-1]
    fast_end_ms = min(max(timing.qrs_end_ms + 20, timing.qrs_onset_ms + 90), last_ms)
    end_ms = min((timing.t_peak_ms + 130) if timing.t_peak_ms else fast_end_ms + 60, last_ms)
    fast_ms = np.arange(max(timing.qrs_onset_ms - 8, 0), fast_end_ms, QRS_SAMPLE_MS)
    slow_ms = np.arange(fast_ms[-1] + 0.7 * LATER_SAMPLE_MS, end_ms, LATER_SAMPLE_MS)
    widths_ms = 0.5 * np.repeat([QRS_SAMPLE_MS, LATER_SAMPLE_MS], [len(fast_ms), len(slow_ms)])
    distance = np.abs(beat.time_ms - np.r_[fast_ms, slow_ms][:, None]) / widths_ms[:, None]
    weights = np.exp(-(distance**2) / 2) * (distance < 3.5)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


class Likelihood:
    def __init__(self, beat: Beat, channels: list[Channels], least_error: float, on_body: BodyErrors) -> None:
        shape = CONSTANTS.errors
        self.sampler = sampler = sampler_for(beat)
        self.centres_ms = sampler @ beat.time_ms
        self._after_qrs = self.centres_ms > beat.timing.qrs_end_ms + 15
        qrs_ms = max(beat.timing.qrs_end_ms - beat.timing.qrs_onset_ms, 30)
        since_ms = self.centres_ms - beat.timing.qrs_onset_ms
        self._in_qrs = np.interp(since_ms, [-4, 16, qrs_ms - 10, qrs_ms + 20], [0, 1, 1, 0])
        size_mv = np.sqrt(beat.typical(np.mean(beat.used_mv**2, axis=0)))
        lead_noise_mv = np.maximum(beat.noise_mv[~beat.withheld], shape.least_noise * size_mv)
        colour = linalg.cholesky(sampler @ sampler.T + 1 / BASELINE_SAMPLES, lower=True)
        whitener = linalg.inv(colour)
        recordings = []
        rotations = []
        error_sizes = []
        for kind in channels:
            recorded = sampler @ beat.used_mv @ kind.weights
            recordings.append(recorded)
            noise_mv = np.sqrt((kind.weights**2).T @ lead_noise_mv**2)[:, None, None]
            # A wrong lead field adds a little of each waveform to every channel. Noise must not count as a waveform.
            shapes, sizes, _ = linalg.svd(whitener @ recorded, full_matrices=False)
            waveforms = colour @ shapes * sizes * (sizes > 1.5 * noise_mv.mean() * np.sqrt(recorded.shape).sum())
            leak = waveforms @ waveforms.T
            if kind.reach is None:
                errors = self._electrogram_errors(recorded, leak, shape.electrograms)
            else:
                errors = self._body_errors(recorded, leak, kind.reach, on_body)
            sizes, shapes = np.linalg.eigh(whitener @ errors @ whitener.T / noise_mv**2)
            rotations.append(shapes.transpose(0, 2, 1) @ whitener / noise_mv)
            error_sizes.append(np.maximum(sizes, 0))
        self.recorded, self.rotation = np.hstack(recordings), np.vstack(rotations).astype(np.float32)
        """The rotation is channels × samples × samples. It makes both noise and model error uncorrelated."""
        self._error_sizes = np.vstack(error_sizes)
        variances = least_error**2 * np.exp(LOG_VARIANCE_STEP * np.arange(VARIANCE_COUNT))
        self._precision = (1 / (1 + variances[:, None] * self._error_sizes[:, None])).astype(np.float32)
        self._log_size = -0.5 * np.log(self._precision, dtype=float).sum(axis=2)
        # The common α is on a finer grid than the channels', so that the cost is smooth in it.
        common = np.arange(0, VARIANCE_COUNT - 1, 0.2)
        self._common_error = least_error * np.exp(LOG_VARIANCE_STEP * common / 2)
        apart = LOG_VARIANCE_STEP * (np.arange(VARIANCE_COUNT) - common[:, None])
        self._kinds = []
        start = 0
        for kind in channels:
            spread = shape.electrogram_spread if kind.reach is None else shape.body_spread
            mixture = np.exp(-((apart / spread) ** 2) / 2) + 1e-12
            own = slice(start, start + kind.weights.shape[1])
            start = own.stop
            self._kinds.append((own, mixture / mixture.sum(axis=1, keepdims=True)))

    def _alike(self, weights_by_span: dict[float, float]) -> Array:
        """Return the covariance of steady errors, each of which lasts about so many samples."""
        samples = np.arange(len(self.centres_ms))
        apart = np.subtract.outer(samples, samples)
        return np.sum([weight * np.exp(-((apart / span) ** 2) / 2) for span, weight in weights_by_span.items()], axis=0)

    def _body_errors(self, recorded: Array, leak: Array, reach: Array, shape: BodyErrors) -> Array:
        power = np.sum(recorded**2, axis=1)
        smoothed = ndimage.gaussian_filter1d(power, 1.0, mode="nearest")
        # Fronts that cancel in the signal have errors that do not, so some error lasts throughout the QRS.
        envelopes = [
            shape.in_qrs * smoothed * self._in_qrs,
            shape.throughout_qrs * power.max() * self._in_qrs,
            shape.after_qrs * smoothed * (1 - self._in_qrs),
            np.full(len(power), shape.floor * power.max()),
        ]
        alike = self._alike({0.5: 1, 1.5: 1, 4: 1})
        detail = alike * sum(np.sqrt(np.outer(envelope, envelope)) for envelope in envelopes)
        # Detail reaches the weak channels more than the whole field does, and a misplaced electrode reaches all alike.
        flatter, even = np.sqrt(reach) / np.sqrt(reach).sum(), 1 / len(reach)
        of_detail = reach + shape.flatter * flatter + shape.even * even
        of_leak = shape.leak * (reach + flatter / 2 + even / 2)
        return of_detail[:, None, None] * detail + of_leak[:, None, None] * leak

    def _electrogram_errors(self, recorded: Array, leak: Array, shape: ElectrogramErrors) -> Array:
        own = recorded.T
        early = shape.timing_ms * np.gradient(own, self.centres_ms, axis=1)
        power = ndimage.gaussian_filter1d(own**2 + early**2, 1.0, axis=1, mode="nearest")
        power += 0.05 * np.median(power, axis=0) + shape.floor * np.median(power.max(axis=1))
        size = np.sqrt(power) * np.where(self._after_qrs, shape.after_qrs, 1)
        detail = size[:, :, None] * self._alike({0.3: shape.brief, 1.7: 1}) * size[:, None, :]
        mistimed = early[:, :, None] * early[:, None, :]
        return shape.mistiming * mistimed + shape.detail * detail + shape.leak * leak / len(own)

    def residual(self, modelled: Array) -> Array:
        """Turn modelled samples × channels into rotated residuals, as channels × samples."""
        return (self.rotation @ (self.recorded - modelled).T[:, :, None].astype(np.float32))[..., 0]

    def judge(self, residual: Array, error: float | None = None) -> tuple[float, Array, float]:
        """Return the negative log-likelihood, each residual's precision, and the most probable common α.

        Each kind of lead has its own α, and the larger is given. With an `error`, every channel has that α.
        """
        if error is not None:
            precision = (1 / (1 + error**2 * self._error_sizes)).astype(np.float32)
            return float(np.sum(precision * residual**2 - np.log(precision))) / 2, precision, error
        costs = 0.5 * (self._precision @ residual[:, :, None] ** 2)[..., 0] + self._log_size
        least = costs.min(axis=1, keepdims=True)
        share = np.exp(least - costs)
        cost = float(least.sum())
        model_error = 0.0
        for own, mixture in self._kinds:
            by_common = np.log(share[own] @ mixture.T).sum(axis=0)
            cost = cost - np.logaddexp.reduce(by_common)
            best = by_common.argmax()
            share[own] *= mixture[best]
            model_error = max(model_error, float(self._common_error[best]))
        share = (share / share.sum(axis=1, keepdims=True)).astype(np.float32)
        return float(cost), (share[:, None] @ self._precision)[:, 0], model_error
