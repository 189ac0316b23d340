rule anatomy:
    """Read and repair a heart, and find its ventricles, fibres, segments, cloud and grid."""
    localrule: True
    input:
        files=user_files("anatomy"),
        records=folder.RECORDS_BEGIN,
    output:
        ".work/anatomy/{heart}.h5",
    params:
        **params_of("anatomy"),
    log:
        "logs/anatomy/{heart}.tepi.log",
    retries: 0
    resources:
        **resources_of("anatomy"),
    run:
        run_step(params, output, threads, resources)


rule transfer:
    """Place the electrodes, and compute the lead fields and the transfer matrix."""
    localrule: True
    input:
        unpack(upstream("transfer")),
        files=user_files("transfer"),
    output:
        ".work/transfer/{electrodes}.h5",
    params:
        **params_of("transfer"),
    log:
        "logs/transfer/{electrodes}.tepi.log",
    threads: threads_of("transfer")
    retries: 0
    resources:
        **resources_of("transfer"),
    run:
        run_step(params, output, threads, resources)


rule model:
    """Build what an estimator shares among the recordings on one geometry."""
    input:
        unpack(upstream("model")),
    output:
        ".work/model/{electrodes}.h5",
    params:
        **params_of("model"),
    log:
        "logs/model/{electrodes}.tepi.log",
    threads: threads_of("model")
    resources:
        **resources_of("model"),
    run:
        run_step(params, output, threads, resources)
