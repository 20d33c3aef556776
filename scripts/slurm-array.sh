#!/usr/bin/env bash
# One shard of a sweep for each task of a Slurm job array. Number the tasks from 1:
#
#   tilespill setup                                        # once, where there is a network
#   sbatch --wait --array=1-8 --gpus=1 scripts/slurm-array.sh onset runs/onset
#   tilespill merge runs/onset/shard-* --out runs/onset/all
#
# Further arguments go to `tilespill sweep`. To run shard 3 again: SHARDS=8 sbatch --array=3 ...
#SBATCH --job-name=tilespill
set -euo pipefail
usage="usage: sbatch --array=1-N slurm-array.sh SWEEP OUT [flags]"
sweep=${1:?$usage} out=${2:?$usage} task=${SLURM_ARRAY_TASK_ID:?$usage}
exec "${TILESPILL_BIN:-tilespill}" sweep "$sweep" --out "$out/shard-$task" \
    --shard "$task/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}" "${@:3}"
