#!/usr/bin/env bash
# Runs every sweep of the study into runs/study, and writes runs/study/README.md.
# On a Blackwell machine, this fills in the missing timings:
#
#   scripts/study.sh --arch sm_100      # the card's own: sm_103, sm_120 or sm_121 likewise
#
# Arguments go to `tilespill sweep`. Run it again to resume.
set -uo pipefail
tilespill=${TILESPILL_BIN:-tilespill}
status=0
for sweep in speed unroll tile reduction limits backend onset occupancy access num-ctas math-mode lowering; do
    "$tilespill" sweep "$sweep" --out "runs/study/$sweep" "$@" >/dev/null || status=$?
done
# Without Nsight Compute, or leave to use it, the study shows predicted spills in place of executed ones.
for sweep in limits onset occupancy access num-ctas; do
    "$tilespill" profile "runs/study/$sweep" >/dev/null || break
done
"$tilespill" study runs/study && exit "$status"
