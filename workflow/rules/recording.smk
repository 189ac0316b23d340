rule signals:
    """One beat, matched to its electrodes, with its QRS onset."""
    output:
        ".work/signals/{key}.h5",
    log:
        "logs/signals/{key}.log",
    threads: threads_for("signals")
    resources:
        mem_mb=needs.memory_mb("signals", PLAN.settings),
        runtime=needs.runtime_min("signals", PLAN.settings),
    shell:
        RUN_STEP


rule estimate:
    """The posterior of the action potential."""
    input:
        upstream,
    output:
        ".work/estimate/{key}.h5",
    log:
        "logs/estimate/{key}.log",
    threads: threads_for("estimate")
    resources:
        mem_mb=needs.memory_mb("estimate", PLAN.settings),
        runtime=needs.runtime_min("estimate", PLAN.settings),
    shell:
        RUN_STEP


rule findings:
    """Activation, duration and scar."""
    input:
        upstream,
    output:
        "{subject}/posterior.h5",
        "{subject}/findings.vtu",
    log:
        "logs/findings/{subject}.log",
    params:
        key=lambda wildcards: PLAN.jobs[wildcards.subject]["findings"].key,
    resources:
        mem_mb=needs.memory_mb("findings", PLAN.settings),
        runtime=needs.runtime_min("findings", PLAN.settings),
    shell:
        "{PYTHON:q} -P -m tepi.steps findings {params.key} 1"
