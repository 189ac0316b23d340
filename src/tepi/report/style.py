"""What every figure shares: the maps with their units and colours, and how a figure is saved."""

import base64
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from tepi.formats.atomic import write_bytes
from tepi.results.files import Stored

NO_VALUE, INK, ACCENT = "#b8b8b8", "#20242a", "#d1495b"
DPI = 130


@dataclass(frozen=True)
class Map:
    label: str
    colours: str
    """A perceptually uniform colour map."""
    limits: tuple[float, float] | None = None


MAPS = {
    "activation_ms": Map("Activation (ms)", "viridis"),
    "apd_ms": Map("Action-potential duration (ms)", "plasma"),
    "scar_probability": Map("Scar probability (0 to 1)", "magma_r", (0, 1)),
    "activation_sd_ms": Map("Uncertainty of activation, SD (ms)", "cividis"),
    "excitability": Map("Threshold a (higher is less excitable)", "inferno"),
    "conductivity": Map("Conductivity (share of normal)", "inferno"),
    "visibility": Map("Visibility to the electrodes (0 to 1)", "cividis"),
}


def maps_in(result: Stored) -> dict[str, Map]:
    shown = {name: own for name, own in MAPS.items() if name in result and np.isfinite(result[name]).any()}
    # The papers' filters give only a score, and an undetermined scar is never drawn.
    if result["estimator"] != "ensemble":
        shown["scar_probability"] = Map("Scar score (0 to 1)", "magma_r", (0, 1))
    if result["scar_status"] == "undetermined":
        del shown["scar_probability"]
    return shown


def scale_for(shown: Map, values: np.ndarray) -> ScalarMappable:
    low, high = shown.limits or np.nanquantile(values, [0.01, 0.99])
    return ScalarMappable(Normalize(low, max(high, low + 1e-6)), colormaps[shown.colours].with_extremes(bad=NO_VALUE))


def new_figure(width_in: float, height_in: float) -> Figure:
    return Figure((width_in, height_in), layout="constrained")


def saved(figure: Figure, path: Path) -> str:
    """Save the figure, and return it as an address that a page can hold."""
    figure.savefig(content := BytesIO(), format=path.suffix[1:], dpi=DPI)
    write_bytes(path, content.getbuffer())
    kind = "svg+xml" if path.suffix == ".svg" else "png"
    return f"data:image/{kind};base64,{base64.b64encode(content.getbuffer()).decode()}"


def literal(text: str) -> str:
    """Matplotlib would read what lies between dollar signs as mathematics."""
    return text.replace("$", r"\$")
