#!/bin/bash
# For HealthCheckProgram in slurm.conf. It drains this node for a hardware failure, and for nothing else.
# Slurm gives it no environment, so name the command, and any options such as --expect-gpus 8, here.
doctor=(/usr/local/bin/gpu-doctor)
export PATH=$PATH:/usr/local/bin:/usr/bin:/bin

folder=$(mktemp -d) || exit 0
trap 'rm -rf "$folder"' EXIT
reason=$("${doctor[@]}" --level quick --only gpu,health,stack.gpu-count --out "$folder" --json - 2>/dev/null | python3 -c '
import json, sys
faults = [each for each in json.load(sys.stdin)["findings"] if each["status"] == "fail" and each.get("owner") == "hardware"]
print("; ".join("{id}: {message}".format(**each) for each in faults)[:200])')
if [ -n "$reason" ]; then
  scontrol update NodeName="${SLURMD_NODENAME:-$(hostname -s)}" State=DRAIN Reason="gpu-doctor: $reason"
fi
