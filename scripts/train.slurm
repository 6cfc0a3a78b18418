#!/bin/bash
# sbatch scripts/train.slurm corpus.txt -o model --weights cnn
#
# Submit from a folder that all nodes share: the checkpoints go to checkpoints/ in it.
# To go on after the time limit or a failure, submit the same line again.
#SBATCH --job-name=jaxca
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@300
#SBATCH --requeue

# JAX takes the coordinator and each task's GPU from Slurm, so there must be one task for each GPU.
srun jaxca train "$@" --distributed
