"""How well the probability of scar does on labelled ECGs, beside a Q-wave rule: real_ecgs.py ANSWERS RESULTS [FIGURE].

ANSWERS has the columns `subject` and `scar` (yes or no). The figure is a reliability diagram.
"""

import csv
import sys
from pathlib import Path

import h5py
import numpy as np
from matplotlib.figure import Figure
from scipy import stats

BIN_EDGES = 0, 0.1, 0.3, 0.7, 0.9, 1.0001
Q_DEPTH_MV = 0.02


def q_wave_ms(file):
    """Return the longest Q wave that two neighbouring leads share."""
    at = dict(zip(file["leads/name"].asstr(), file["leads/recorded_mv"][()].T))
    centre = (at["RA"] + at["LA"] + at["LL"]) / 3
    leads = {f"V{n}": at[f"V{n}"] - centre for n in range(2, 7)} | {
        "I": at["LA"] - at["RA"],
        "II": at["LL"] - at["RA"],
        "III": at["LL"] - at["LA"],
        "aVL": 1.5 * (at["LA"] - centre),
        "aVF": 1.5 * (at["LL"] - centre),
    }
    time_ms = file["time_ms"][()]
    in_qrs = (time_ms >= file.attrs["qrs_onset_ms"]) & (time_ms <= file.attrs["qrs_end_ms"])
    widths_ms = {}
    for name, lead_mv in leads.items():
        before_r = np.maximum.accumulate(lead_mv[in_qrs]) < 2 * Q_DEPTH_MV
        widths_ms[name] = np.sum(before_r & (lead_mv[in_qrs] < -Q_DEPTH_MV)) * (time_ms[1] - time_ms[0])
    pairs = [("II", "aVF"), ("III", "aVF"), ("I", "aVL"), *((f"V{n}", f"V{n + 1}") for n in range(2, 6))]
    return max(min(widths_ms[first], widths_ms[second]) for first, second in pairs)


def auc(scarred, healthy):
    return np.mean(0.5 + np.sign(np.subtract.outer(scarred, healthy)) / 2)


def reliability(probability, scarred):
    figure = Figure(figsize=(4.2, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7")
    bins = np.digitize(probability, BIN_EDGES)
    for own in (bins == index for index in np.unique(bins)):
        low, high = stats.binomtest(scarred[own].sum(), own.sum()).proportion_ci(0.9)
        stated, share = probability[own].mean(), scarred[own].mean()
        axes.errorbar(stated, share, [[share - low], [high - share]], fmt="o", color="C0", clip_on=False)
        axes.annotate(f"{own.sum()}", (stated, share), xytext=(6, -3), textcoords="offset points")
    axes.set(xlabel="Stated probability of scar", ylabel="Share with an infarct, and 90% interval", xlim=(0, 1.05))
    return figure


def main(answers, results, figure=None):
    found = []
    for row in csv.DictReader(answers.read_text().splitlines(), delimiter="\t"):
        if row["scar"] in ("yes", "no"):
            with h5py.File(results / row["subject"] / "posterior.h5") as file:
                found.append((row["scar"] == "yes", file.attrs["any_scar_probability"], q_wave_ms(file)))
    scarred, probability, q_ms = map(np.array, zip(*found))
    for name, score in (("TEPI", probability), ("Q-wave rule", q_ms)):
        samples = score[scarred], score[~scarred]
        low, high = stats.bootstrap(samples, auc, n_resamples=2000, confidence_level=0.9, rng=0).confidence_interval
        print(f"{name}: AUC {auc(*samples):.2f}, 90% interval {low:.2f} to {high:.2f}")
    if figure:
        reliability(probability, scarred).savefig(figure, dpi=100)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
