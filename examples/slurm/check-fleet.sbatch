#!/bin/bash
#SBATCH --job-name=gpu-doctor --exclusive --ntasks-per-node=1 --time=20
# sbatch --nodes=32 --gpus-per-node=8 check-fleet.sbatch [options for gpu-doctor]
# Submit it from a folder that every node shares.

runs=gpu-doctor-$SLURM_JOB_ID
# A sick node must not end the others' checks.
srun --kill-on-bad-exit=0 --wait=0 gpu-doctor --out "$runs" "$@" >/dev/null
gpu-doctor report "$runs" --expect-hosts "$SLURM_JOB_NODELIST" --html "$runs.html" --json "$runs.json"
