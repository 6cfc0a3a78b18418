#!/bin/bash
# sbatch scripts/bench.slurm grid.toml -o results
#
# Each task of the array runs its share of the cells. The results' folder must be one that all nodes share.
# To go on after the time limit or a failure, submit the same line again.
#SBATCH --job-name=jaxca-bench
#SBATCH --array=0-7
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --requeue

jaxca bench "$@"
