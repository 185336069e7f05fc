#!/usr/bin/env bash
# Benchmarks and submits each baseline that has no whole row on the core suite, the cheap ones first.
#
#     tools/submit_baselines.sh [FLAGS OF BENCHMARK]    # such as --dry-run, or --jobs 8
set -euo pipefail
cd "$(dirname "$0")/.."
flags=("$@")

submit() { shortbench benchmark --submit "$@" ${flags[@]+"${flags[@]}"}; }

# Every baseline can run on Colored MNIST.
baseline() {
  compgen -G "leaderboards/submissions/colored_mnist@3/${1%%:*}-*" >/dev/null || submit --method "$@"
}

for method in erm group_dro group_balanced group_subsampling class_balanced jtt dfr lisa vrex irm \
  afr self_finetuning coral eiil spectral_decoupling swa snapshot_ensemble augmentation \
  input_dropout lff cnc dpe logit_correction divdis gradient_penalty xrm param_matched \
  deep_ensemble; do
  baseline "$method"
done
# Its cost grows with its heads, of which it has 32 by default. Its paper also reports 16.
baseline gradient_diversity:members=16 --tuned-on nothing
baseline wrn

# ERM with the shortcut removed.
ceiling() { submit --method erm --tier "${3:-validated}" --dataset "$1" --set "dataset.$2"; }
ceiling utkface spurious_strength=0.5
ceiling edos spurious_strength=0.5
ceiling mnist_cifar_partial spurious_strength=0.1
ceiling collages_2block only_block=cifar blind # its worst block is the blank one, whatever the rate
ceiling colored_mnist colour=random
