"""Which channel belongs to which electrode."""

from dataclasses import dataclass, field

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError, some
from tepi.formats.recordings import Recording
from tepi.signals import standard_leads
from tepi.signals.standard_leads import LIMB_SUMS, LIMBS, UNUSED_LEADS, lead_key, standard_keys


@dataclass(frozen=True)
class Source:
    """An electrode's potential, as a weighted sum of the recording's channels."""

    channels: list[int]
    weights: Array

    def read(self, signals_mv: Array) -> Array:
        return signals_mv[:, self.channels].astype(float) @ self.weights


@dataclass
class Matching:
    sources: dict[int, Source] = field(default_factory=dict)
    """The key is the electrode's row in its table."""
    left_out: dict[str, str] = field(default_factory=dict)
    """This tells why each of the other electrodes has none."""
    by_order: bool = False


def match_channels(
    recording: Recording, electrodes: list[str], bad_leads: list[str], check_gains: bool = True
) -> Matching:
    """Pair channels with electrodes, without copying the recording."""
    keys = [lead_key(name) for name in electrodes]
    channel_keys, by_order = _channel_keys(recording, keys)
    names = recording.names or electrodes
    # A lead may be named as its channel is, or as its electrode is.
    spelt = dict(zip(map(lead_key, names), channel_keys)) | {key: key for key in (*channel_keys, *keys)}
    if "-avr" in spelt:
        spelt.setdefault("avr", "-avr")
    unknown = [name for name in bad_leads if lead_key(name) not in spelt]
    if unknown:
        raise InputError(f"bad_leads names {some(unknown)}, which is no channel or electrode. Correct the sheet.")
    bad = {spelt[lead_key(name)] for name in bad_leads}

    sources = {key: Source([channel], np.ones(1)) for channel, key in enumerate(channel_keys)}
    flagged = {channel_keys[channel]: why for channel, why in recording.flagged.items()}
    spare = set(bad)
    if set(LIMBS) <= set(keys) and not set(LIMBS) <= set(sources) and set(sources) & set(LIMB_SUMS):
        sources |= _limb_sources(recording, channel_keys, bad | set(flagged), check_gains)
        flagged = {key: why for key, why in flagged.items() if key not in LIMBS}
    if set(LIMBS) <= set(keys):
        spare |= {*LIMB_SUMS, *UNUSED_LEADS}

    silent = [name for name, key in zip(electrodes, keys) if key not in sources and key not in bad]
    unplaced = [
        names[channel]
        for channel, key in enumerate(channel_keys)
        if key not in keys and key not in spare and np.isfinite(recording.signals_mv[:, channel]).any()
    ]
    if silent or unplaced:
        raise InputError(
            "the signals do not match the electrodes. "
            + (f"No signal for {some(silent)}. " if silent else "")
            + (f"No position for {some(unplaced)}. " if unplaced else "")
            + "Make the names agree, or list those to leave out in the sheet's bad_leads column."
        )
    matching = Matching(by_order=by_order)
    for row, (name, key) in enumerate(zip(electrodes, keys)):
        if key in bad:
            matching.left_out[name] = "listed in bad_leads"
        elif key in flagged:
            matching.left_out[name] = flagged[key]
        else:
            matching.sources[row] = sources[key]
    return matching


def _channel_keys(recording: Recording, electrode_keys: list[str]) -> tuple[list[str], bool]:
    """Return the key that each channel goes by, and whether order alone decided it."""
    samples, count = recording.signals_mv.shape
    if recording.names is None:
        if count != len(electrode_keys):
            transposed = samples == len(electrode_keys)
            mend = "Transpose the matrix." if transposed else "List one electrode per channel, in their order."
            raise InputError(f"there are {count} channels but {len(electrode_keys)} electrodes. {mend}")
        return electrode_keys, True
    keys = [lead_key(name) for name in recording.names]
    if set(LIMBS) <= set(electrode_keys):
        guesses = standard_keys(recording.names)
        keys = [key if key in electrode_keys else guess for key, guess in zip(keys, guesses)]
    if len(set(keys)) < count:
        raise InputError("two channels have the same name. Give each its own.")
    # A bare list of points has no names to match, unless the channels are numbered too.
    if electrode_keys == [str(number + 1) for number in range(count)] and not set(keys) & set(electrode_keys):
        return electrode_keys, True
    return keys, False


def _limb_sources(recording: Recording, keys: list[str], unusable: set[str], check_gains: bool) -> dict[str, Source]:
    """Express RA, LA and LL through a standard ECG's limb leads, against Wilson's terminal like V1 to V6."""
    channels = [channel for channel, key in enumerate(keys) if key in LIMB_SUMS and key not in unusable]
    gaps = {channel: np.mean(~np.isfinite(recording.signals_mv[:, channel])) for channel in channels}
    whole = [channel for channel in channels if gaps[channel] == min(gaps.values())]
    channels = whole if len(whole) >= 2 else [channel for channel in channels if gaps[channel] < 1]
    limb_keys = [keys[channel] for channel in channels]
    weights = standard_leads.limb_weights(limb_keys)
    standard_leads.require_einthovens_law(recording.signals_mv[:, channels], limb_keys, recording.step_ms, check_gains)
    if check_gains and len(keys) <= standard_leads.MOST_STANDARD_CHANNELS:
        standard_leads.require_own_ranges(recording.signals_mv)
    return {limb: Source(channels, own) for limb, own in zip(LIMBS, weights)}
