"""Places in the wall, in words."""

from typing import Any

from scipy.spatial import KDTree

from tepi.anatomy.segments import SEGMENT_NAMES, layer_name
from tepi.anatomy.ventricles import SEPTUM
from tepi.results.result import Result


def place_of(result: Result, point: int) -> str:
    segment, layer = result["segment"][point], layer_name(result["layer"][point], result["region"][point] == SEPTUM)
    return f"{SEGMENT_NAMES[segment]}, {layer}" if segment else layer


def ranked_sites(result: Result) -> list[dict[str, Any]]:
    """Give a row to each site of a pace map or a resynchronisation map, the best first."""
    if "sites/position_mm" not in result:
        return []
    sites_mm = result["sites/position_mm"]
    values = {name[6:]: own for name, own in result.datasets.items() if name.startswith("sites/") and own.ndim == 1}
    return [
        {"subject": result.subject, "rank": index + 1, **dict(zip(("x_mm", "y_mm", "z_mm"), sites_mm[index].tolist()))}
        | {"segment": int(result["segment"][point]), "place": place_of(result, point)}
        | {name: float(values[name][index]) for name in sorted(values)}
        for index, point in enumerate(KDTree(result["points_mm"]).query(sites_mm)[1])
    ]
