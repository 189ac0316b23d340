rule cohort:
    """A row per subject. When a subject fails, the error handler writes the table instead."""
    localrule: True
    input:
        expand("{subject}/posterior.h5", subject=PLAN.runnable),
    output:
        "cohort.tsv",
    log:
        "logs/cohort.log",
    params:
        key=PLAN.key,
    resources:
        mem_mb=300,
        runtime=10,
    shell:
        "{PYTHON:q} -P -m tepi.steps.cohort > {log} 2>&1"
