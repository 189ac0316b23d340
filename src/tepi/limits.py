"""The largest inputs that are read. docs/inputs.md lists them. Each is checked before the bulk of a file is."""

from pathlib import Path

from tepi.errors import InputError

MOST_BYTES = 2_000_000_000
"""Of any file, once unpacked."""
MOST_TABLE_BYTES, MOST_XML_BYTES, MOST_HEADER_BYTES = 400_000_000, 100_000_000, 10_000_000
MOST_VERTICES, MOST_CELLS, MOST_VOXELS = 5_000_000, 30_000_000, 200_000_000
MOST_CHANNELS, MOST_SECONDS, MOST_VALUES = 2048, 1200, 160_000_000
MOST_MAPPED_POINTS = 100_000
"""Of a catheter map, before it is thinned to MOST_CHANNELS."""
MOST_YAML_BYTES, MOST_YAML_DEPTH, MOST_YAML_VALUES = 1_000_000, 10, 20_000
COARSER, SHORTER = "Coarsen the mesh.", "Save a shorter stretch, or fewer channels."


def require_at_most(path: Path, count: float, most: int, what: str, mend: str) -> None:
    if count > most:
        raise InputError(f"{path} holds {count:,.0f} {what}, and the limit is {most:,}. {mend}")


def require_small_file(path: Path, most: int = MOST_BYTES) -> None:
    try:
        require_at_most(path, path.stat().st_size, most, "bytes", "Save only what is needed.")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def require_small_recording(path: Path, samples: float, channels: int, rate_hz: float) -> None:
    require_at_most(path, channels, MOST_CHANNELS, "channels", "Save fewer, or check which way round the matrix is.")
    require_at_most(path, samples * channels, MOST_VALUES, "values", SHORTER)
    require_at_most(path, samples / rate_hz, MOST_SECONDS, "seconds", f"Check the sampling rate. {SHORTER}")
