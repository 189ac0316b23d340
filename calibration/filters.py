"""Set the evidence from which the papers' filters call a patch scar, on scar-free hearts' electrograms."""

from tepi import pipeline
from tepi.estimators import estimator_for
from tepi.kalman.interpretation import is_epicardial, weighed_patches
from tepi.parallel.backend import Backend
from tepi.settings import resolve_settings

SETTINGS = resolve_settings({"estimator": "rrsr"})
# Few such hearts are known, and the next may lie beyond any of them.
FACTOR = 1.25


def most_evidence(sample):
    subject = sample.subject
    anatomy = sample.kept("filter anatomy", subject.heart, lambda: pipeline.anatomy(subject, SETTINGS))
    transfer = sample.kept("filter transfer", sample.geometry, lambda: pipeline.transfer(subject, SETTINGS, anatomy))
    given = anatomy.heart, transfer.lead_field, pipeline.signals(subject, SETTINGS, anatomy, transfer)
    if not is_epicardial(*given):
        return None
    posterior = estimator_for(SETTINGS).fit(*given, None, SETTINGS, Backend())
    weighed = weighed_patches(*given, posterior, SETTINGS.findings.smallest_scar_share)
    return max((evidence for _, evidence in weighed), default=0)
