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
    log:
        "logs/gather.tepi.log",
    retries: 0
    resources:
        mem_mb=2000,
    run:
        forks.run_forked(run_gather, (STUDY.config, Path(log[0])), Path(log[0]))


for typed, path in targets_from_outside().items():

    rule:
        name:
            typed
        localrule: True
        input:
            path,
