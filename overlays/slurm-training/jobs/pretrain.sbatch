#!/bin/bash
# Written by gpufleet. Edit the spec and render again.
#SBATCH --job-name=pretrain
#SBATCH --partition=h100
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=224
#SBATCH --gres=gpu:8
#SBATCH --mem=1885184M
#SBATCH --time=12:00:00
# Quoted text is meant literally, and sourced files exist only on the cluster.
# shellcheck disable=SC1003,SC1090,SC1091,SC1112,SC2016,SC2088
set -e

export PET_NNODES=4
export PET_NPROC_PER_NODE=8
export PET_RDZV_CONF=timeout=1800
PET_MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
export PET_MASTER_ADDR PET_MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))
export SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK"

source /shared/venv/bin/activate

exec -- srun --kill-on-bad-exit bash -c 'PET_NODE_RANK="$SLURM_NODEID" exec "$@"' -- torchrun train.py
