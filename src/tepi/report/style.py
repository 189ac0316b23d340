"""What every figure shares: the maps with their units and colours, and how a figure is saved."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from tepi.formats.atomic import write_bytes
from tepi.formats.ownership import MARK, require_replaceable
from tepi.results.result import Result

NO_VALUE, INK, ACCENT = "#b8b8b8", "#20242a", "#d1495b"
DPI = 115


@dataclass(frozen=True)
class Map:
    label: str
    colours: str
    """A perceptually uniform colour map."""
    limits: tuple[float, float] | None = None


MAPS = {
    "activation_ms": Map("Activation (ms from QRS onset)", "viridis"),
    "apd_ms": Map("APD to 50% (ms)", "plasma"),
    "apd90_ms": Map("APD to 90% (ms)", "plasma"),
    "repolarisation_ms": Map("Repolarisation (ms from QRS onset)", "plasma"),
    "conduction_speed_m_per_s": Map("Conduction speed (m/s)", "cividis", (0, 1.5)),
    "repolarisation_gradient_ms_per_mm": Map("Repolarisation gradient (ms/mm)", "inferno"),
    "resynchronised_activation_ms": Map("Total activation if paced here (ms)", "viridis"),
    "pace_map_r": Map("Match if paced here (r)", "magma"),
    "reference/scar": Map("Reference scar (1 within it)", "magma_r", (0, 1)),
    "scar_probability": Map("Scar probability (0 to 1)", "magma_r", (0, 1)),
    "activation_sd_ms": Map("Uncertainty of activation, SD (ms)", "cividis"),
    "excitability": Map("Threshold a (higher is less excitable)", "inferno"),
    "conductivity": Map("Conductivity (share of normal)", "inferno"),
    "viability": Map("Viability (share of living cells)", "magma", (0, 1)),
    "visibility": Map("Visibility to the electrodes (0 to 1)", "cividis"),
}


def maps_in(result: Result) -> dict[str, Map]:
    shown = {name: own for name, own in MAPS.items() if name in result and np.isfinite(result[name]).any()}
    if not result.has_draws:
        shown["scar_probability"] = Map("Scar score (0 to 1)", "magma_r", (0, 1))
    if not result.is_decided:
        shown.pop("scar_probability", None)
    return shown


def scale_for(shown: Map, values: np.ndarray) -> ScalarMappable:
    low, high = shown.limits or np.nanquantile(values, [0.01, 0.99])
    return ScalarMappable(Normalize(low, max(high, low + 1e-6)), colormaps[shown.colours].with_extremes(bad=NO_VALUE))


def new_figure(width_in: float, height_in: float, own_layout: bool = False) -> Figure:
    """With many panels, Matplotlib takes longer to lay them out than to draw them."""
    return Figure((width_in, height_in), layout=None if own_layout else "constrained")


def rendered(figure: Figure, name: str) -> bytes:
    """Return the figure as a PNG or SVG file, by the ending of its name, marked as TEPI's."""
    content = BytesIO()
    if name.endswith(".svg"):
        figure.savefig(content, format="svg", dpi=DPI, metadata={"Creator": MARK, "Date": None})
    else:
        figure.savefig(content, format="png", dpi=DPI, metadata={"Software": MARK})
    return content.getvalue()


def saved(figure: Figure, path: Path) -> None:
    """Save a figure that belongs to no page."""
    require_replaceable(path)
    write_bytes(path, rendered(figure, path.name))


def literal(text: str) -> str:
    """Escape dollar signs, between which Matplotlib would read mathematics."""
    return text.replace("$", r"\$")
