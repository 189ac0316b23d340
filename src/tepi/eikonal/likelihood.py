"""How probable a recording is, given a modelled beat that is known to be imperfect.

The leads are mixed into channels whose errors are taken as independent. A channel's error in time is Gaussian,
with covariance  noise + α² M,  where M says what the model's errors look like and α how large they are. α is
found from the fit itself, and may differ between channels, so a poor model gives a broad posterior.
"""

import numpy as np
from scipy import linalg, ndimage
from scipy.special import logsumexp

from tepi.arrays import Array
from tepi.eikonal.channels import Channels
from tepi.signals.beat import Beat

QRS_SAMPLE_MS = 4.0
LATER_SAMPLE_MS = 14.0
BASELINE_SAMPLES = 20
# The grid makes the model's own signals about this rough, so a cleaner recording says no more.
LEAST_NOISE = 0.02
LOG_VARIANCE_STEP = 0.5
VARIANCE_COUNT = 16
# How far log α² differs between the channels of a body-surface map, and between electrograms.
BODY_SPREAD = 0.35
ELECTROGRAM_SPREAD = 1.0
# The shape of M. docs/method.md says how these were chosen.
DETAIL_SAMPLES = (0.3, 1.7)
DETAIL_WEIGHTS = (0.1, 1.0)
DETAIL_AFTER_QRS = 0.5
BODY_SAMPLES = (0.5, 1.5, 4.0)
"""On the body, errors last about this many samples."""
BODY_IN_QRS, BODY_THROUGHOUT_QRS, BODY_AFTER_QRS, BODY_FLOOR = 0.05, 0.025, 0.025, 2.5e-4
"""Their power as a share of the signal's at that time, or of its peak."""
BODY_LEAK = 0.05
ELECTROGRAM_MISTIMING = 0.2
ELECTROGRAM_LEAK = 6.0
ELECTROGRAM_DETAIL = 1.4
ELECTROGRAM_TIMING_MS = 20.0
ELECTROGRAM_FLOOR = 0.0004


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
    def __init__(self, beat: Beat, channels: list[Channels], least_error: float) -> None:
        self.sampler = sampler = sampler_for(beat)
        self.centres_ms = sampler @ beat.time_ms
        self._fading = np.where(self.centres_ms > beat.timing.qrs_end_ms + 15, DETAIL_AFTER_QRS, 1)
        qrs_ms = max(beat.timing.qrs_end_ms - beat.timing.qrs_onset_ms, 30)
        since_ms = self.centres_ms - beat.timing.qrs_onset_ms
        self._in_qrs = np.interp(since_ms, [-4, 16, qrs_ms - 10, qrs_ms + 20], [0, 1, 1, 0])
        size_mv = np.sqrt(beat.typical(np.mean(beat.used_mv**2, axis=0)))
        lead_noise_mv = np.maximum(beat.noise_mv[~beat.withheld], LEAST_NOISE * size_mv)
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
                errors = self._electrogram_errors(recorded, leak)
            else:
                errors = self._body_errors(recorded, leak, kind.reach)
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
            mixture = np.exp(-((apart / (ELECTROGRAM_SPREAD if kind.reach is None else BODY_SPREAD)) ** 2) / 2) + 1e-12
            own = slice(start, start + kind.weights.shape[1])
            start = own.stop
            self._kinds.append((own, mixture / mixture.sum(axis=1, keepdims=True)))

    def _detail(self, power: Array) -> Array:
        """Return the covariance of smooth errors that come and go with the signal, whose power is … × samples."""
        samples = np.arange(power.shape[-1])
        apart = np.subtract.outer(samples, samples)
        alike = sum(w * np.exp(-((apart / span) ** 2) / 2) for w, span in zip(DETAIL_WEIGHTS, DETAIL_SAMPLES))
        size = np.sqrt(power) * self._fading
        return size[..., :, None] * alike * size[..., None, :]

    def _body_errors(self, recorded: Array, leak: Array, reach: Array) -> Array:
        power = np.sum(recorded**2, axis=1)
        smoothed = ndimage.gaussian_filter1d(power, 1.0, mode="nearest")
        # Fronts that cancel in the signal have errors that do not, so some error lasts throughout the QRS.
        envelopes = [
            BODY_IN_QRS * smoothed * self._in_qrs,
            BODY_THROUGHOUT_QRS * power.max() * self._in_qrs,
            BODY_AFTER_QRS * smoothed * (1 - self._in_qrs),
            np.full(len(power), BODY_FLOOR * power.max()),
        ]
        apart = np.subtract.outer(np.arange(len(power)), np.arange(len(power)))
        alike = sum(np.exp(-((apart / span) ** 2) / 2) for span in BODY_SAMPLES)
        detail = alike * sum(np.sqrt(np.outer(envelope, envelope)) for envelope in envelopes)
        # Detail reaches the weak channels more than the whole field does, and a misplaced electrode reaches all alike.
        flatter, even = np.sqrt(reach) / np.sqrt(reach).sum(), 1 / len(reach)
        of_detail, of_leak = reach + 0.5 * flatter + 0.05 * even, BODY_LEAK * (reach + flatter / 2 + even / 2)
        return of_detail[:, None, None] * detail + of_leak[:, None, None] * leak

    def _electrogram_errors(self, recorded: Array, leak: Array) -> Array:
        own = recorded.T
        early = ELECTROGRAM_TIMING_MS * np.gradient(own, self.centres_ms, axis=1)
        power = ndimage.gaussian_filter1d(own**2 + early**2, 1.0, axis=1, mode="nearest")
        power += 0.05 * np.median(power, axis=0) + ELECTROGRAM_FLOOR * np.median(power.max(axis=1))
        mistimed = early[:, :, None] * early[:, None, :]
        return (
            ELECTROGRAM_MISTIMING * mistimed
            + ELECTROGRAM_DETAIL * self._detail(power)
            + ELECTROGRAM_LEAK * leak / len(own)
        )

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
            cost = cost - logsumexp(by_common)
            best = by_common.argmax()
            share[own] *= mixture[best]
            model_error = max(model_error, float(self._common_error[best]))
        share = (share / share.sum(axis=1, keepdims=True)).astype(np.float32)
        return float(cost), (share[:, None] @ self._precision)[:, 0], model_error
