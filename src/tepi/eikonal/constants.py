"""Every number on which the default estimator's answers rest, with where it comes from.

Fitted values have no default here. `python -m calibration` derives them, and writes them to constants.json.
"""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict

FITTED_FILE = Path(__file__).with_name("constants.json")
LITERATURE, NUMERICAL, FITTED, JUDGED = "literature", "numerical", "fitted", "judged"
"""A judged value was chosen by hand on the development hearts, and no script derives it."""
Literature = Annotated[float, LITERATURE]
Numerical = Annotated[float, NUMERICAL]
Count = Annotated[int, NUMERICAL]
Fitted = Annotated[float, FITTED]
Judged = Annotated[float, JUDGED]


class Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Normal(Group):
    """Independent normal distributions."""

    mean: list[float]
    sd: list[float]


class Rhythms(Group):
    shares: Annotated[dict[str, float], JUDGED] = {"sinus": 0.5, "lbbb": 0.12, "rbbb": 0.08, "paced": 0.3}
    narrow_qrs_ms: Literature = 100.0
    wide_qrs_ms: Literature = 120.0
    human_heart_mm: Literature = 90.0
    """A shorter heart's QRS is narrower in proportion."""
    log_odds_per_ms: Judged = 2.0
    most_log_odds: Judged = 30.0
    """Of a block or a paced beat, by the QRS's width. They are bounded, since its faint end is often missed."""
    electrogram_tempering: Judged = 4.0
    """Of their likelihood, in telling a paced beat. Of 46 beats, 1 misnamed four, 2 three, 4 none and 8 two."""
    paced_onset_ms: Judged = -4.0
    paced_fast_layer_m_per_s: Judged = 1.2
    pacing_sd_mm: Numerical = 15.0
    pacing_places: Numerical = 12
    stated_pacing_sd_mm: Judged = 3.0
    qrs_end_slack_ms: Judged = 20.0
    """By how much a fitted wide beat may outlast its QRS, before the QRS is taken to have a faint tail."""


class Scars(Group):
    count_shares: Annotated[tuple[float, ...], JUDGED] = 0.5, 0.42, 0.08
    shares_of_lv: Annotated[tuple[float, float], LITERATURE] = 0.03, 0.4
    territories: Annotated[dict[str, tuple[float, float, float]], LITERATURE] = {
        "LAD": (0.45, 45, 0.3),
        "RCA": (0.35, -80, 0.62),
        "LCx": (0.2, 175, 0.6),
    }
    """Each artery's share of infarcts, and the middle of its territory in degrees from the septum and in height."""
    territory_radius: Judged = 0.17
    share_in_territories: Judged = 0.7
    layers: Annotated[dict[str, tuple[float, float, float]], JUDGED] = {
        "transmural": (0.62, -0.8, 1.5),
        "subendocardial": (0.26, -0.8, 0.6),
        "subepicardial": (0.12, 0.35, 1.5),
    }
    """Each one's share of infarcts, and the depths of its inner and outer faces."""
    values: Annotated[dict[str, tuple[float, float]], JUDGED] = {
        # From the anchor along its axes, in heart lengths.
        "along": (0, 0.2),
        "across": (0, 0.2),
        "outward": (0, 0.04),
        # Log radius by angle.
        **{
            f"{lobes} lobes, {wave}": (0, sd)
            for lobes, sd in ((2, 0.16), (3, 0.09), (4, 0.06))
            for wave in ("cos", "sin")
        },
        "log radius in heart lengths": (-1.03, 0.3),
        # The core reaches the epicardium from a depth of about 1.3.
        "outer depth": (1.15, 0.55),
        "inner depth": (-0.7, 0.6),
        "logit of the core's lost cells": (3.0, 1.2),
        "log slowing of the border": (0.6, 0.35),
        "logit of the border's lost cells": (-0.8, 0.9),
        "earlier recovery in ms": (5, 30),
        "lost height of the action potential": (0.1, 0.12),
        "log border in mm": (1.1, 0.45),
        "sparing of the RV in mm": (7, 11),
    }
    """Means and standard deviations."""
    core_log_slowing: Judged = 1.8
    fast_layer_log_slowing: Judged = 1.0
    through_wall_steepness: Judged = 1.7
    """A border is thinner through the wall than along it."""
    places: Numerical = 7
    """How many an anchor stands for."""


class BodyErrors(Group):
    """The power of the model's error on the body, as shares of the signal's at that time or of its peak."""

    in_qrs: Fitted
    throughout_qrs: Fitted
    after_qrs: Fitted
    floor: Fitted
    flatter: Fitted
    even: Fitted
    """What reaches weak channels beyond their share of the field."""
    leak: Fitted


class ElectrogramErrors(Group):
    """Fitted to residuals, these grew until the fit let go of the signals, and activation was worse."""

    mistiming: Judged = 0.2
    leak: Judged = 6.0
    detail: Judged = 1.4
    brief: Judged = 0.1
    after_qrs: Judged = 0.5
    floor: Judged = 4e-4
    timing_ms: Judged = 20.0


class Errors(Group):
    electrograms: ElectrogramErrors = ElectrogramErrors()
    few_leads_leak: Judged = 0.05
    """A map's leak would excuse nearly any misfit of an ECG, whose waveforms span all of its channels."""
    body_spread: Judged = 0.35
    electrogram_spread: Judged = 1.0
    """How far log α² differs between channels."""
    least_noise: Numerical = 0.02
    """The grid makes the model's own signals about this rough, so a cleaner recording says no more."""
    local_time_sd_ms: Judged = 3.5
    local_time_freedom: Judged = 3.0
    clear_steepness: Judged = 0.45


class Steepness(Group):
    floor: Fitted
    """The most that is left of an electrogram's steepness over dead tissue."""
    reach_mm: Fitted
    own_sd: Fitted
    smooth_sd: Fitted
    smooth_mm: Fitted
    rv_sd: Fitted
    """Of its logarithm: in each electrogram, in patches of this size, and between the ventricles."""


class Training(Group):
    """Of the network that surveys a body-surface map."""

    scarred_beats: Count = 6000
    scar_free_beats: Count = 3000
    bodies: Count = 8
    """How many sets of errors each beat is seen with."""
    epochs: Count = 24
    batch: Count = 256
    learning_rate: Numerical = 4e-3
    weight_decay: Judged = 8.0
    """With much less, two networks agree on the model's own beats but not on a richer heart's."""
    components: Count = 110
    whitening: Numerical = 0.7
    layers: Annotated[tuple[int, ...], NUMERICAL] = 192, 192, 192
    share_without_t_wave: Numerical = 0.2
    """So that a recording that stops early can be judged too."""
    jitter_ms: Judged = 1.0
    log_stretch: Judged = 0.06


class MapError(Group):
    """What the model misses of a sinus beat on the body, as samples × multipoles, in shares of the signal.

    It is size · (mean + root_in_time · Z · root_in_spaceᵀ), with Z standard normal and a log-normal size.
    """

    mean: list[list[float]]
    root_in_time: list[list[float]]
    root_in_space: list[list[float]]
    log_size: float
    log_size_sd: float


class PacedSurvey(Group):
    share_of_training: Numerical = 0.5
    """Of the beats that the network for sinus rhythm learns from."""
    site_sd_mm: Judged = 5.0
    sds: Annotated[dict[str, float], JUDGED] = {
        "slowness": 0.1,
        "along": 0.1,
        "across": 0.2,
        "fast_layer": 0.2,
        "coupling": 0.25,
        "recovery": 17.0,
    }
    """Of the whole wall's values, about the scar-free fit. All others keep their prior."""


class Population(Group):
    """Of the survey for a standard ECG."""

    scars: Count = 360
    hearts: Count = 24
    heart_spread: Judged = 0.5
    """Of the hearts in which scars are tried, in standard deviations of the prior."""
    diseased_variance: Judged = 2.5
    scar_error_variance: Judged = 0.3
    """A diseased heart varies more than a healthy one, and a modelled scar is only roughly like a real one."""
    freedom: Judged = 20.0


class Searching(Group):
    loose_error: Numerical = 0.5
    firmer_error: Numerical = 0.25
    shaking_error: Numerical = 0.12
    settled_gain: Numerical = 3.0
    paced_starts: Count = 3
    hopeless: Numerical = 60.0
    """Sinus rhythm is searched for scar too, unless its log evidence is this far behind."""
    clear_gain: Numerical = 40.0
    """A second scar is tried only after the first has gained this much."""
    peak_temperature: Judged = 10.0
    """Two descents to one peak can end this far apart in log evidence."""


class Verdicts(Group):
    independent_electrograms: Judged = 32
    """Neighbouring electrograms share their errors, which the likelihood takes as independent."""
    usual_qrs_ms: Judged = 110.0
    """A wider QRS holds more of the model's error for a scar to take up."""
    assumed_wall_doubt: Judged = 3.0
    assumed_body_doubt: Judged = 2.0
    """Geometry that was assumed holds errors that the misfit no longer shows."""
    usual_error: Judged = 0.08
    """The α of a good fit to a reaction-diffusion heart. Doubt begins above it."""
    clean_error: Judged = 0.04
    """The α up to which a scar's gain counts in full towards the verdict."""
    clear_doubt_fall: Judged = 0.2
    """A scar that lowers the log of the doubt by this much has said most of what it can."""
    most_fitted_share: Judged = 0.5
    half_trusted_gain: Judged = 10.0
    """The fitted scars make at most that share of the draws, and half of it at this gain. The rest are the survey's."""
    least_body_fit: Judged = 0.9
    least_electrogram_fit: Judged = 0.75
    most_doubt: Judged = 12.0
    """Beyond these three, nothing is said of scar."""
    fewest_leads_to_rule_out: Judged = 40
    """A large scar can lie unseen between fewer electrodes."""
    share_in_a_block: Judged = 0.25
    """Of a scar, in the septum and the RV, above which it says nothing in a right bundle branch block."""


class Spread(Group):
    """What is added to the peaks' own uncertainty, because the model's errors are not quite those of the likelihood."""

    widening: Judged = 1.25
    scar_widening: Judged = 1.5
    log_volume_error: Judged = 0.15
    log_volume_sd: Judged = 0.2
    """A fitted scar is too small, since its border is faint, and the fields take up part of its effect."""
    discrepancy_share: Judged = 0.025
    """The smooth error in activation that is left where the fit is good, as a share of the time that it takes."""
    most_widening: Judged = 6.0
    enough_body_leads: Judged = 40
    least_origin_radius_mm: Judged = 7.0
    """Every fit shares the error of the heart's stated place."""
    variance_ms2_per_mm: Judged = 0.7
    deepest_mm: Judged = 12.0
    basal_variance_ms2: Judged = 9.0
    """Detail that the model lacks builds up as the wave crosses the wall, and where the fast layer ends."""
    carried_over: Judged = 0.5
    """Of a fit's departures from the prior, into a paced beat. The rest mimicked the model's error in that one beat."""


class Rule(Group):
    """Log odds of scar, for a population in which half of the hearts have one, and where each verdict begins."""

    log_odds_at_zero: float = 0
    per_survey: float = 0
    per_gain: float = 0
    per_doubt_fall: float = 0
    found_above: float | None = None
    none_below: float | None = None
    """None where that verdict is never given."""
    set_on: dict[str, dict[str, int]] = {}


class Constants(Group):
    prior: Annotated[dict[str, Normal], FITTED]
    """calibration/starting_prior.py says what each value means."""
    paced_beat: Annotated[dict[str, Normal], FITTED]
    """For predictions: the values that paced beats were fitted with. Their onset counts from that of the QRS."""
    steepness: Steepness
    body_errors: BodyErrors
    map_error: Annotated[MapError, FITTED]
    healthy_ecg: Annotated[dict[str, Any], FITTED]
    infarct_ecg_errors: Annotated[list[list[float]], FITTED]
    """For each artery, what real infarcts change in the early QRS beyond what the model's do."""
    usual_qrs: Annotated[dict[str, list[float]], FITTED]
    """The mean shape of real standard ECGs, by rhythm."""
    typical_likeness: Annotated[dict[str, float], FITTED]
    """The cosine with that mean from which a QRS is taken to be of that rhythm."""
    tallest_healthy_qrs_mv: Fitted
    rules: Annotated[dict[str, Rule], FITTED]
    paced_penalty: Fitted
    """Few leads let a paced beat, which may start anywhere, outdo a true block by this much in log evidence."""
    activation_sd_factors: Annotated[dict[str, float], FITTED]
    """By the kind of beat. With them, nine errors in ten are covered."""
    filter_evidence: Fitted
    """The log Bayes factor above which a patch that the papers' filters outline is scar."""
    errors: Errors = Errors()
    training: Training = Training()
    paced_survey: PacedSurvey = PacedSurvey()
    population: Population = Population()
    search: Searching = Searching()
    verdicts: Verdicts = Verdicts()
    spread: Spread = Spread()
    rhythms: Rhythms = Rhythms()
    scars: Scars = Scars()


def described(group: Group, prefix: str = "") -> dict[str, Any]:
    """Give each value with its source, by its dotted name."""
    found, values = {}, group.model_dump(mode="json")
    for name, field in type(group).model_fields.items():
        if field.metadata:
            found[prefix + name] = {"source": field.metadata[0], "value": values[name]}
        else:
            found |= described(getattr(group, name), f"{prefix}{name}.")
    return found


CONSTANTS = Constants.model_validate(json.loads(FITTED_FILE.read_bytes()))
