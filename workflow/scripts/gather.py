import sys
from pathlib import Path

from tepi.workflow.standings import gather
from tepi.workflow.study import Study

sys.stderr = Path(snakemake.log[0]).open("w")  # noqa: SIM115
gather(Study(snakemake.params.study, Path()))
