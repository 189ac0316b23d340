"""What the Snakemake workflow is built from: its steps, their jobs, and the results folder."""
