#!/usr/bin/env bash
# Submit the controller as a job, so that a run outlasts the login session. It is installed as `tepi-submit`.
#   tepi-submit run SHEET --out DIR --profile slurm [--partition P] [--account A] ...
# The controller goes to the default partition. SBATCH_PARTITION and SBATCH_TIMELIMIT, if set, place it alone.
set -euo pipefail
[ $# -gt 0 ] || { sed -n '2,4s/^# //p' "$0" >&2; exit 2; }
tepi="$(dirname "$0")/tepi"
[ -x "$tepi" ] || tepi="$(command -v tepi)" || { echo "tepi is not on the PATH. Activate its environment." >&2; exit 1; }
site=()
previous=
for word in "$@"; do
    [ "$previous" != --account ] || word="--account=$word"
    case "$word" in --account=*) site+=("$word") ;; esac
    previous="$word"
done
exec sbatch ${site[@]+"${site[@]}"} /dev/stdin "$tepi" "$@" <<'JOB'
#!/bin/sh
#SBATCH --job-name=tepi-controller
#SBATCH --output=tepi-%j.log
#SBATCH --open-mode=append
#SBATCH --cpus-per-task=2
#SBATCH --mem=6G
#SBATCH --time=1-0
#SBATCH --requeue
unset SBATCH_PARTITION SBATCH_TIMELIMIT
exec "$@"
JOB
