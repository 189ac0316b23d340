rule gather:
    """Write the run's tables and page. When a job fails, the error handler writes them instead."""
    localrule: True
    input:
        result_files,
    output:
        [report(name, category="Results") for name in folder.tables_of(STUDY)],
        touch(folder.GATHERED),
    params:
        contents=table_contents,
        study=lambda wildcards, output: STUDY.config,
    log:
        "logs/gather.tepi.log",
    benchmark:
        "logs/gather.tepi.tsv"
    retries: 0
    resources:
        mem_mb=2000,
    conda:
        ENVIRONMENT
    script:
        "../scripts/gather.py"


for typed, path in targets_from_outside().items():

    rule:
        name:
            typed
        localrule: True
        input:
            path,
