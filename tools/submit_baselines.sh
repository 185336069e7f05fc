#!/usr/bin/env bash
# Benchmarks and submits each baseline on the datasets of a suite where it has no entry, the cheap
# ones first.
#
#     tools/submit_baselines.sh real|core [FLAGS OF BENCHMARK]    # such as --dry-run, or --jobs 8
set -euo pipefail
cd "$(dirname "$0")/.."
suite=${1:?Name a suite: real or core}
flags=("${@:2}")

submit() { shortbench benchmark --submit "$@" ${flags[@]+"${flags[@]}"}; }

# Given a dataset that it lacks, `missing` prints its flag.
missing() { compgen -G "leaderboards/submissions/$2/${1%%:*}-*" >/dev/null || echo "--dataset $2"; }

datasets=$(python -c "
from shortbench.data.suites import find_suite
print(*find_suite('$suite').datasets)")

# The datasets on which a method can run, by the start of their names.
runs_on() {
  case $1 in
    *_boosting) [[ $2 == adult* || $2 == law_school* ]] ;;
    augmentation | wrn) [[ $2 == *mnist* || $2 == collages* ]] ;;
    group_* | dfr | dpe | lisa | vrex | irm | coral) [[ $2 != collages* ]] ;;
  esac
}

baseline() {
  left=$(for dataset in $datasets; do ! runs_on "$1" "$dataset" || missing "$1" "$dataset"; done)
  # shellcheck disable=SC2086
  [ -z "$left" ] || submit --suite "$suite" $left --method "$@"
}

for method in erm group_dro group_balanced group_subsampling class_balanced gradient_boosting \
  balanced_boosting jtt dfr nearest_mean cluster_balanced ula lisa vrex irm afr self_finetuning \
  coral eiil spectral_decoupling swa snapshot_ensemble augmentation input_dropout lff cnc dpe \
  logit_correction divdis gradient_penalty mat xrm param_matched deep_ensemble; do
  baseline "$method"
done
# Its cost grows with its heads, of which it has 32 by default. Its paper also reports 16.
baseline gradient_diversity:members=16 --tuned-on nothing
baseline wrn

# ERM with the shortcut removed.
ceiling() {
  grep -qsE "\"${2%=*}\": ?\"?${2#*=}\"?[,}]?\$" leaderboards/submissions/"$1"/erm-*/submission.json ||
    submit --method erm --tier "${3:-validated}" --dataset "$1" --set "dataset.$2"
}
if [ "$suite" = core ]; then
  ceiling utkface@1 spurious_strength=0.5
  ceiling edos@1 spurious_strength=0.5
  ceiling mnist_cifar_partial@3 spurious_strength=0.1
  ceiling collages_2block@3 only_block=cifar blind # its worst block is the blank one at any setting
  ceiling colored_mnist@3 colour=random
fi
