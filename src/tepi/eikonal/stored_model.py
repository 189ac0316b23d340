"""The fitted heart as plain arrays, which a result keeps under `model/`, and the way back from them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from tepi.anatomy import heart as anatomy
from tepi.anatomy.grid import node_volumes_mm3
from tepi.anatomy.segments import layers, segments
from tepi.anatomy.ventricles import Blood, Frame, WallCoordinates
from tepi.arrays import Array, rounded
from tepi.eikonal import proposals, scar
from tepi.eikonal.draws import family_member
from tepi.eikonal.explanation import Part
from tepi.eikonal.model import EikonalModel
from tepi.eikonal.prior import BLOCKS, Hypothesis, Parameters, TissueMap
from tepi.eikonal.wall_model import WallModel, build_wall_model
from tepi.estimators import Recorded
from tepi.forward.lead_basis import LeadBasis
from tepi.signals.timing import Timing
from tepi.surface import Surface

DRAWS = 64
OF_THE_HEART = tuple(name for name in BLOCKS if name not in ("stimulus", "onset", "scars", "geometry"))
LEAD_FIELD_STEPS = 512


@dataclass(frozen=True)
class StoredModel:
    heart: anatomy.Heart
    wall: WallModel
    leads: LeadBasis
    """Its signals are referenced, and in the order of the result's leads."""
    timing: Timing
    draws: list[Parameters]
    """Without their stimulus and onset."""
    activation_ms: Array
    """Of the best fit, at the nodes."""


def model_datasets(
    model: EikonalModel, parts: list[Part], beat_index: int, recorded: Recorded, rng: np.random.Generator
) -> dict[str, Array]:
    """`model` is on the fine grid. What is kept is on the coarse one, where the parts were fitted."""
    heart, beat, leads = recorded.heart, recorded.beat, recorded.model.coarse_leads
    grid, best = heart.coarse_grid, max(parts, key=lambda part: part.weight).peak.start[beat_index]
    mixing = beat.referenced(np.tensordot(np.r_[1, best.values["geometry"]], leads.mixing, 1))[
        :, np.argsort(beat.leads)
    ]
    potentials = leads.potentials - leads.potentials.mean(axis=0)
    if len(mixing) > mixing.shape[1]:
        potentials, mixing = potentials @ mixing, np.eye(mixing.shape[1])
    sizes = np.abs(potentials).max(axis=0) + 1e-30
    stored = {
        "nodes_mm": grid.points_mm.astype(np.float32),
        "cells": heart.coarse_cells.astype(np.uint16),
        "fibres": grid.fibres.astype(np.float16),
        "lengths_mm": np.array([heart.frame.length_mm, heart.frame.cavity_tip_mm, heart.coarse_spacing_mm]),
        "t_peak_ms": np.array([beat.timing.t_peak_ms or np.nan]),
        "lead_potentials": np.round(LEAD_FIELD_STEPS * potentials / sizes).astype(np.int16),
        "lead_mixing": (sizes[:, None] / LEAD_FIELD_STEPS * mixing).astype(np.float32),
    }
    stored |= {f"wall/{name}": values.astype(np.float16) for name, values in vars(grid.wall).items()}
    stored |= {f"best/{name}": values for name, values in best.values.items()}
    counts = np.diff(np.round(DRAWS * np.cumsum([0, *(part.weight for part in parts)]))).astype(int)
    nodes = KDTree(heart.grid.points_mm).query(grid.points_mm)[1]
    stored["activation_ms"] = model.simulate([best])[0].times_ms[0, nodes]
    draws = [
        _as_arrays(model, _drawn(model, part, beat_index, draw, count, rng), nodes)
        for part, count in zip(parts, counts)
        for draw in range(count)
    ]
    order = rng.permutation(len(draws))
    stored |= {f"draws/{name}": np.array([draws[i][name] for i in order], np.float32) for name in draws[0]}
    return {f"model/{name}": values for name, values in stored.items()}


def _drawn(model: EikonalModel, part: Part, beat: int, draw: int, count: int, rng: np.random.Generator) -> Parameters:
    fit = part.peak.fits[beat]
    gaussian = model.prior.of(fit.parameters.hypothesis)
    standardised = gaussian.standardised(fit.parameters.values) + fit.root @ rng.normal(size=fit.root.shape[1])
    drawn = Parameters(fit.parameters.hypothesis, gaussian.values(standardised))
    return proposals.with_infarct(drawn, part.family, family_member(part.family, draw, count)) if part.family else drawn


def _as_arrays(model: EikonalModel, drawn: Parameters, nodes: Array) -> dict[str, Array]:
    """Scars of every origin are kept alike: as a distance at each node, and the values of what fills them."""
    inside_mm = np.full(len(model.nodes_mm), scar.NEGLIGIBLE_MM)
    for effect in model.scar_effects(drawn):
        inside_mm[effect.nodes] = np.maximum(inside_mm[effect.nodes], effect.inside_mm[0])
    values, tissue = {name: drawn.values[name] for name in OF_THE_HEART}, drawn.hypothesis.tissue
    return values | {
        "scar_filling": np.r_[drawn.values["scars"], scar.PRIOR[:, 0]][: len(scar.PRIOR)],
        "inside_scar_mm": rounded(np.minimum(inside_mm[nodes], -2 * scar.NEGLIGIBLE_MM), 0.5),
        "log_slowness": rounded(tissue.log_slowness[nodes], 2.0**-5) if tissue else np.zeros(len(nodes)),
    }


def restored(result: Mapping[str, Any]) -> StoredModel:
    length_mm, cavity_tip_mm, spacing_mm = result["model/lengths_mm"]
    frame = Frame(result["heart/apex_mm"], result["heart/axes"], length_mm, cavity_tip_mm)
    nodes_mm, cells = result["model/nodes_mm"].astype(float), result["model/cells"].astype(np.int32)

    def tissue(points_mm: Array, volume_ml: Array) -> anatomy.Tissue:
        nodes = KDTree(nodes_mm).query(points_mm)[1]
        own = {field.name: result[f"model/wall/{field.name}"][nodes].astype(float) for field in fields(WallCoordinates)}
        wall = WallCoordinates(**own | {"region": own["region"].astype(np.int8)})
        fibres = result["model/fibres"][nodes].astype(float)
        return anatomy.Tissue(points_mm, volume_ml, wall, fibres, segments(wall, frame), layers(wall))

    grid = tissue(nodes_mm, node_volumes_mm3(nodes_mm, cells) / 1000), cells, spacing_mm
    surface = Surface(result["heart/vertices_mm"], result["heart/faces"])
    # The blood's effect is in the lead fields already, so no pool is needed.
    blood, cloud = Blood(surface, None), tissue(result["points_mm"], result["volume_ml"])
    heart = anatomy.Heart(surface, blood, blood, frame, cloud, *grid, *grid, bool(result["wall_assumed"]), [])
    wall = build_wall_model(heart)
    anywhere = (scar.anchor_near(heart, wall, nodes_mm[0]),)
    draws = []
    for draw, filling in enumerate(result["model/draws/scar_filling"]):
        own = TissueMap(result["model/draws/inside_scar_mm"][draw], result["model/draws/log_slowness"][draw])
        values = {name: result[f"model/draws/{name}"][draw] for name in OF_THE_HEART}
        values |= {"scars": filling, "geometry": np.zeros(0)}
        draws.append(Parameters(Hypothesis("paced", scars=anywhere, tissue=own), values))
    leads = LeadBasis(result["model/lead_potentials"].astype(float), result["model/lead_mixing"][None])
    t_peak_ms = float(np.nan_to_num(result["model/t_peak_ms"][0])) or None
    return StoredModel(
        heart,
        wall,
        leads,
        Timing(result["qrs_onset_ms"], result["qrs_end_ms"], t_peak_ms),
        draws,
        result["model/activation_ms"],
    )
