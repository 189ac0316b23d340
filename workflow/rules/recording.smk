ESTIMATE = ".work/estimate/{recording}.h5"


rule signals:
    """Make one clean beat, matched to its electrodes."""
    localrule: True
    input:
        unpack(upstream("signals")),
        files=user_files("signals"),
    output:
        ".work/signals/{recording}.h5",
    params:
        **params_of("signals"),
    log:
        "logs/signals/{recording}.tepi.log",
    retries: 0
    resources:
        **resources_of("signals"),
    run:
        run_step(params, output, threads, resources)


rule estimate:
    """Estimate the action potential. A sweep keeps the posterior only until its findings are made."""
    input:
        unpack(upstream("estimate")),
    output:
        temp(ESTIMATE) if STUDY.is_sweep else ESTIMATE,
    params:
        **params_of("estimate"),
    log:
        "logs/estimate/{recording}.tepi.log",
    threads: threads_of("estimate")
    resources:
        **resources_of("estimate"),
    run:
        run_step(params, output, threads, resources)


rule findings:
    """Read activation, duration and scar from the posterior, and compare them with any references."""
    localrule: True
    input:
        unpack(upstream("findings")),
        files=user_files("findings"),
    output:
        [f"{RESULT_FOLDER}/{name}" for name in STUDY.result_files],
    params:
        **params_of("findings"),
    log:
        f"logs/findings/{RESULT}.tepi.log",
    priority: 1
    retries: 0
    resources:
        **resources_of("findings"),
    run:
        run_step(params, output, threads, resources)


rule report:
    """Draw one result's page and figures."""
    localrule: True
    input:
        f"{RESULT_FOLDER}/posterior.h5",
    output:
        f"{RESULT_FOLDER}/report.html",
    params:
        **params_of("report"),
    log:
        f"logs/report/{RESULT}.tepi.log",
    priority: 1
    retries: 0
    resources:
        **resources_of("report"),
    run:
        run_step(params, output, threads, resources)
