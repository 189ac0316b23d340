# Snakemake reads this by itself. Options on the command line outrank it.
keep-going: true
rerun-incomplete: true
scheduler: greedy
# Snakemake would otherwise start itself again for every job. Each gets a process of its own from TEPI.
force-use-threads: true
# Each step's code and files are among its params. The `code` trigger would also rerun everything after any new
# installation, and `input` after the results folder is moved.
rerun-triggers: [mtime, params, software-env]
# A file that is only touched or copied is no reason to run again.
max-checksum-file-size: 2000000000
