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
    benchmark:
        "logs/signals/{recording}.tepi.tsv"
    retries: 0
    resources:
        **resources_of("signals"),
    conda:
        ENVIRONMENT
    script:
        STEP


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
    benchmark:
        "logs/estimate/{recording}.tepi.tsv"
    threads: threads_of("estimate")
    resources:
        **resources_of("estimate"),
    conda:
        ENVIRONMENT
    script:
        STEP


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
    benchmark:
        f"logs/findings/{RESULT}.tepi.tsv"
    priority: 1
    retries: 0
    resources:
        **resources_of("findings"),
    conda:
        ENVIRONMENT
    script:
        STEP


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
    benchmark:
        f"logs/report/{RESULT}.tepi.tsv"
    priority: 1
    retries: 0
    resources:
        **resources_of("report"),
    conda:
        ENVIRONMENT
    script:
        STEP
