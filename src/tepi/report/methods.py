"""A paragraph for a paper's methods, from what a result records of its run."""

import json

from tepi.estimators import estimator_for
from tepi.results.result import Result
from tepi.settings import flattened, resolve_settings

FITTED_MODEL = (
    "An anisotropic eikonal model of the ventricles, with and without scar, was fitted to each beat through a "
    "boundary-element forward model, and its posterior was approximated by a mixture of Gaussians."
)
FILTERED = "An Aliev-Panfilov model was corrected from each beat by {}, through a boundary-element forward model."
METHODS = {
    "ensemble": FITTED_MODEL,
    "joint": f"{FITTED_MODEL} The tissue was then imaged by unscented Kalman inversion.",
    "ukf": FILTERED.format("an unscented Kalman filter"),
    "rrsr": FILTERED.format("a reduced-rank sigma-point filter"),
    "dual": FILTERED.format("two sigma-point filters, for the potential and for the tissue"),
}
REFERENCES = (
    "1. Wang L, Zhang H, Wong KCL, Liu H, Shi P. Noninvasive volumetric imaging of cardiac electrophysiology. "
    "IEEE Conference on Computer Vision and Pattern Recognition, 2009.\n"
    "2. Wang L, Dawoud F, Yeung SK, Shi P, Wong KCL, Liu H, Lardo AC. Transmural imaging of ventricular action "
    "potentials and post-infarction scars in swine hearts. IEEE Transactions on Medical Imaging, 2013. "
    "doi:10.1109/TMI.2012.2236567"
)


def methods_paragraph(result: Result, recordings: int, patients: int) -> str:
    """Every result that a run calls done has the same settings."""
    estimator, used = result["estimator"], flattened(result.settings)
    defaults = resolve_settings({"estimator": estimator})
    read = estimator_for(defaults).settings_read(defaults) | flattened({"findings": defaults.findings.model_dump()})
    changed = ", ".join(f"{name} = {used[name]}" for name in read if used.get(name, read[name]) != read[name])
    libraries = ", ".join(f"{name} {own}" for name, own in json.loads(result.get("library_versions", "{}")).items())
    sentences = [
        f"We analysed {recordings} recording{'s' * (recordings > 1)} of {patients} patient{'s' * (patients > 1)}"
        f" with TEPI {result['software_version']}"
        f"{f' ({libraries})' if libraries else ''}, which builds on transmural electrophysiological imaging [1, 2].",
        METHODS.get(estimator, f"The estimator was {estimator}."),
        f"Results were given at {used['points']} points in the wall, with random seed {used['seed']}.",
        f"Settings were the defaults of the estimator `{estimator}`{f', except {changed}' if changed else ''}.",
        "Measures of activation and repolarisation leave out scar, and undetermined scars count in no measure of scar.",
        "Each patient counts once in a group, by the median of their recordings. Means and paired differences are "
        "given with 95% intervals from Student's t, which do not include the uncertainty of each recording.",
    ]
    return f"{' '.join(sentences)}\n\n{REFERENCES}"
