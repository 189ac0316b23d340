"""The cohort rule: python -m tepi.steps.cohort, in a results folder."""

from pathlib import Path

from tepi.steps.folder import last_plan, write_cohort

if __name__ == "__main__":
    plan = last_plan(Path())
    write_cohort(plan)
    print(f"{len(plan.chosen)} subjects")
