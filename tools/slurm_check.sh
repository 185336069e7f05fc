#!/usr/bin/env bash
# Runs sweeps on a real one-node Slurm, which it starts in a temporary folder and stops again.
# As root, on a machine or in a container that runs no other Slurm:
#
#     apt-get install slurmctld slurmd slurm-client munge
#     PATH=.venv/bin:$PATH tools/slurm_check.sh
set -euo pipefail

PATH=$(dirname "$(realpath --no-symlinks "$(command -v shortbench)")"):$PATH
work=$(mktemp -d)
chmod 755 "$work"
cd "$work"
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$work"' EXIT

host=$(hostname -s)
export SLURM_CONF=$work/slurm.conf
mkdir state spool
cat > slurm.conf <<EOF
ClusterName=check
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=8192
PartitionName=main Nodes=$host Default=YES MaxTime=INFINITE State=UP
EOF

until_true() {
  for _ in $(seq 240); do eval "$1" && return; sleep 0.5; done
  echo "FAILED: never true: $1"; tail ./*.log; exit 1
}
expect() { grep -- "$1" "$2" || { echo "FAILED: no '$1' in:"; cat "$2"; exit 1; }; }

mungekey --create --keyfile munge.key
munged --foreground --force --key-file "$work/munge.key" --socket "$work/munge.socket" \
  --pid-file "$work/munge.pid" --seed-file "$work/munge.seed" &> munge.log &
until_true '[ -S munge.socket ]'
slurmctld -D &> slurmctld.log &
slurmd -D &> slurmd.log &
until_true 'sinfo --noheader --format %T 2>/dev/null | grep -qx idle'

cat > mine.py <<'EOF'
import time
from pathlib import Path

import shortbench as sb


class Mine(sb.Method):
    width: int = 8

    def fit(self, task):
        if Path("trouble").exists() and self.width == 16:
            raise RuntimeError("my own bug")
        if Path("trouble").exists() and self.width == 32:
            Path("sleeping").touch()
            time.sleep(3600)
        model = task.with_recipe(model="mlp", width=self.width).new_model()
        sb.train(model, task.with_recipe(learning_rate=0.01, epochs=2))
        return sb.Predictor(model)
EOF
cat > study.toml <<'EOF'
[[runs]]
methods = "mine.py"
datasets = "digits_photos"
data_seeds = 1
grid.method.width = [8, 16, 32]

[slurm]
time = "0:30:00"
EOF
sweep="timeout --foreground 300 shortbench sweep study.toml --executor slurm"

echo "== An option that Slurm refuses is reported"
$sweep --slurm partition=nowhere &> out.txt && exit 1
expect "Slurm refused the job" out.txt

echo "== One run fails, one is cancelled, and the third finishes"
touch trouble
$sweep &> out.txt &
until_true '[ -e sleeping ]'
scancel "$(squeue --noheader --array --format %i | grep '_2$')"
wait $! && exit 1
expect "failure.json: RuntimeError: my own bug" out.txt
expect "failure.json: Slurm task .* was cancelled" out.txt
expect "3 runs: 1 done, 2 to do" out.txt

echo "== Ctrl-C cancels the array"
rm sleeping
env --default-signal=INT $sweep &> out.txt &
until_true '[ -e sleeping ]'
kill -INT $!
wait $! && exit 1
until_true '[ -z "$(squeue --noheader)" ]'

echo "== A command that was cut off leaves its tasks, and the next one waits for them"
rm sleeping
shortbench sweep study.toml --executor slurm &> out.txt &
until_true '[ -e sleeping ]'
kill -HUP $!
wait $! && exit 1
SQUEUE_PARTITION=nowhere $sweep &> out.txt &
until_true 'grep -q "Slurm tasks\? that an earlier" out.txt'
scancel --user "$(id -un)"
wait $! && exit 1
until_true '[ -z "$(squeue --noheader)" ]'

echo "== The same command does what is missing, with the results of a local sweep"
rm trouble
$sweep &> out.txt
expect "with 2 tasks" out.txt
expect "3 runs: 3 done" out.txt
shortbench sweep study.toml --device cpu --out local &> out.txt
for store in results local; do
  (cd $store && sha256sum ./*/*/*/predictions.npz) > $store.txt
done
cmp results.txt local.txt

echo "== So does evaluate, in an array of a given size"
shortbench evaluate --method mine.py --train-seeds 3 --executor slurm --slurm array_size=1 &> out.txt
expect "with 1 task" out.txt
expect "1 data × 3 training" out.txt
echo "All passed."
