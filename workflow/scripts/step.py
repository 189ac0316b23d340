from tepi.workflow.job import run_job

run_job(snakemake)
