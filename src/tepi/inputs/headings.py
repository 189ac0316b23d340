"""Which of a sheet's headings name TEPI's columns. One that nearly does would pass through, and be silently ignored."""

import re
from collections.abc import Collection
from difflib import get_close_matches

from tepi.formats.tables import plain

CLOSENESS = 0.88
SHORTEST_TO_MISSPELL = 10
"""A shorter synonym is as close to unrelated headings, such as p_onset to q_onset, as to its own misspellings."""
UNIT_SUFFIX = re.compile(r"_(?:ms|msec|s|sec|hz|khz|mm|cm|percent|pct|samples?)$")
FILE_SUFFIX = re.compile(r"_(?:files?|paths?|filename|mesh|surface)$")
LEADS = "leads", "channels", "electrodes", "chans"
UNWANTED = "bad", "exclude", "excluded", "drop", "dropped", "ignore", "ignored", "skip", "noisy", "rejected", "broken"
SYNONYMS = {
    "electrodes": ["electrode_positions", "electrode_locations", "electrode_coordinates", "lead_positions"],
    "torso": ["thorax", "body_surface"],
    "landmarks": ["fiducials"],
    "fibres": ["fibers", "fibre_directions", "fiber_directions", "fibre_orientation", "fiber_orientation"],
    "transfer_matrix": ["forward_matrix", "lead_field", "lead_field_matrix"],
    "registration": ["registration_matrix", "transform", "transformation"],
    "wall_labels": ["myocardium_labels", "myo_labels", "tissue_labels", "wall_tags", "heart_labels"],
    "signal_variable": ["variable", "signal_var", "variable_name"],
    "signal_unit": ["voltage_unit", "amplitude_unit", "ecg_unit"],
    "length_unit": ["mesh_unit", "geometry_unit", "distance_unit", "spatial_unit"],
    "sampling_rate_hz": ["sample_rate", "sampling_frequency", "sample_frequency", "sampling_freq", "srate"],
    "bad_leads": ["bads", *(f"{adjective}_{noun}" for adjective in UNWANTED for noun in LEADS)],
    "qrs_onset_ms": ["qrs_start", "q_onset", "qrs_on", "qrs_begin"],
    "t_end_ms": ["t_wave_end", "t_offset", "t_off"],
    "beat_at_ms": ["beat_time"],
    "pacing_site": ["pace_site", "pacing_location", "pacing_position", "stimulus_site", "stim_site"],
    "skip_checks": ["skipped_checks", "ignore_checks"],
    "reference_scar": ["scar_mask", "scar_reference"],
    "scar_labels": ["infarct_labels"],
}
# These could mean something else, such as a hospital's unit or fractional shortening, so their cells decide.
BY_THEIR_CELLS = [
    ("signal_unit", ["unit"], r"[muµμ]?v"),
    ("length_unit", ["unit"], r"[cmuµμ]?m"),
    ("sampling_rate_hz", ["fs", "rate", "frequency", "hz"], r"[1-9]\d\d+([.,]\d+)?\s*(hz)?"),
    ("qrs_onset_ms", ["onset"], r"-?\d+([.,]\d+)?"),
    ("wall_labels", ["labels"], r"\d+([\s|,;]+\d+)+"),
    ("reference_scar", ["scar"], r".+\.(nii|gz|nrrd|vt[kup]|ply)"),
    ("torso", ["body", "chest"], r".+\.(vt[kup]|ply|stl|obj|tri|pts|mat)"),
]
UNIT_ADDS_MEANING = "end_ms"
"""Without its unit, this heading is an everyday word."""


def column_named(heading: str, columns: Collection[str]) -> str | None:
    """Return the column that a heading names, whatever its case, spaces and brackets."""
    return next((column for column in columns if _letters(column) == _letters(heading)), None)


def column_meant(heading: str, cells: list[str], columns: list[str]) -> str | None:
    """Return which of these columns an unknown heading was probably meant to be."""
    spellings = {name: column for column in columns for name in (column, *SYNONYMS.get(column, []))}
    for name, column in spellings.items():
        if _stem(heading) == _stem(name) and (column != UNIT_ADDS_MEANING or plain(heading) != "end"):
            return column
    filled = [cell for cell in cells if cell]
    for column, names, pattern in BY_THEIR_CELLS:
        fits = filled and all(re.fullmatch(pattern, cell, re.IGNORECASE) for cell in filled)
        if column in columns and fits and _stem(heading) in map(_stem, names):
            return column
    for column in columns:
        if _has_letters_swapped(plain(heading), column):
            return column
    long_enough = [name for name in spellings if name in columns or len(name) >= SHORTEST_TO_MISSPELL]
    close = get_close_matches(plain(heading), long_enough, n=1, cutoff=CLOSENESS)
    return spellings[close[0]] if close else None


def _letters(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _stem(heading: str) -> str:
    """Remove what people add or leave out: a unit, a plural, the word "file", and the spaces."""
    words = "_".join(re.findall(r"[^\W_]+", heading.casefold()))
    words = FILE_SUFFIX.sub("", UNIT_SUFFIX.sub("", words))
    words = re.sub(r"^ref_", "reference_", words)
    return "".join(word.removesuffix("s") for word in words.split("_"))


def _has_letters_swapped(word: str, column: str) -> bool:
    return any(word == column[:at] + column[at + 1] + column[at] + column[at + 2 :] for at in range(len(column) - 1))
