"""Where a healthy beat starts, after Durrer and colleagues (1970)."""

from dataclasses import dataclass

import numpy as np

from tepi.anatomy.heart import Tissue
from tepi.anatomy.ventricles import LV_FREE_WALL, RV_FREE_WALL, SEPTUM
from tepi.arrays import Array


@dataclass(frozen=True)
class OnsetSite:
    in_lv: bool
    regions: tuple[int, ...]
    height: float
    """Share of the way from the tip of the LV cavity to the base."""
    angle_deg: float
    delay_ms: float


DURRER_SITES = {
    "LV mid-septum": OnsetSite(True, (SEPTUM,), 0.5, 0, 0),
    "LV high anterior paraseptal": OnsetSite(True, (SEPTUM, LV_FREE_WALL), 0.72, 80, 0),
    "LV posterior paraseptal": OnsetSite(True, (SEPTUM, LV_FREE_WALL), 0.33, -85, 0),
    "RV anterior papillary muscle": OnsetSite(False, (RV_FREE_WALL,), 0.33, 15, 7),
}


def site_index(tissue: Tissue, endocardium: Array, site: OnsetSite, cavity_tip: float) -> int:
    """Return the point of the endocardium that best matches a site's coordinates."""
    wall = tissue.wall
    turn_rad = np.angle(np.exp(1j * (wall.angle_rad - np.radians(site.angle_deg))))
    miss = np.hypot((wall.height - cavity_tip) / (1 - cavity_tip) - site.height, 0.3 * turn_rad)
    return int(np.argmin(miss + ~np.isin(wall.region, site.regions) + 10 * ~endocardium))
