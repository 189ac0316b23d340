include: "workflow/rules/common.smk"
include: "workflow/rules/geometry.smk"
include: "workflow/rules/recording.smk"
include: "workflow/rules/gather.smk"


rule all:
    localrule: True
    default_target: True
    input:
        result_files,
        rules.gather.output,
