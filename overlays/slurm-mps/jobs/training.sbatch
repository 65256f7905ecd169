#!/bin/bash
# Written by gpufleet. Edit the spec and render again.
#SBATCH --job-name=training
#SBATCH --partition=hpc
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=6
#SBATCH --gres=mps:25
#SBATCH --time=01:00:00
#SBATCH --array=0-4
# Quoted text is meant literally, and sourced files exist only on the cluster.
# shellcheck disable=SC1003,SC1090,SC1091,SC1112,SC2016,SC2088
set -e

source /shared/anaconda3/bin/activate training_env

exec -- python distributed_training.py
