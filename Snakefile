include: "workflow/rules/plan.smk"
include: "workflow/rules/cohort.smk"
include: "workflow/rules/geometry.smk"
include: "workflow/rules/recording.smk"


rule all:
    input:
        "cohort.tsv",
