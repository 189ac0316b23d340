rule anatomy:
    """Ventricles, fibres, segments, the cloud and the fine grid."""
    output:
        ".work/anatomy/{key}.h5",
    log:
        "logs/anatomy/{key}.log",
    threads: threads_for("anatomy")
    resources:
        mem_mb=needs.memory_mb("anatomy", PLAN.settings),
        runtime=needs.runtime_min("anatomy", PLAN.settings),
    shell:
        RUN_STEP


rule transfer:
    """Lead fields and the transfer matrix."""
    input:
        upstream,
    output:
        ".work/transfer/{key}.h5",
    log:
        "logs/transfer/{key}.log",
    threads: threads_for("transfer")
    resources:
        mem_mb=needs.memory_mb("transfer", PLAN.settings),
        runtime=needs.runtime_min("transfer", PLAN.settings),
    shell:
        RUN_STEP


rule model:
    """What the whole-beat model knows of a geometry, and how errors in that geometry would show."""
    input:
        upstream,
    output:
        ".work/model/{key}.h5",
    log:
        "logs/model/{key}.log",
    threads: threads_for("model")
    resources:
        mem_mb=needs.memory_mb("model", PLAN.settings),
        runtime=needs.runtime_min("model", PLAN.settings),
    shell:
        RUN_STEP
