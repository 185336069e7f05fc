#!/usr/bin/env bash
# Submits each baseline wherever it has no entry yet: to the core suite, and to the other datasets.
#
#     tools/submit_baselines.sh [FLAGS OF SUBMIT]    # such as --dry-run, or --jobs 8
set -euo pipefail
cd "$(dirname "$0")/.."
flags=("$@")

submit() {
  local dataset=$1 entry method own
  shift
  for entry; do
    read -r method own <<<"$entry"
    compgen -G "leaderboards/submissions/$dataset/${method%%:*}-*" >/dev/null && continue
    # shellcheck disable=SC2086  # An entry's own flags are several words.
    shortbench submit --method "$method" --dataset "$dataset" $own ${flags[@]+"${flags[@]}"}
  done
}

plain=(erm swa snapshot_ensemble input_dropout spectral_decoupling gradient_penalty jtt lff eiil
  param_matched deep_ensemble)
groups=(group_balanced group_dro irm vrex)
select="--select ood_validation"
# Outside collages, the default 32 heads take hours on a CPU.
heads="gradient_diversity:members=8 --tuned-on nothing"

submit collages@1 "${plain[@]}" "divdis $select" "gradient_diversity $select"
submit bar@1 "${plain[@]}" "$heads"
submit pacs@2 "${plain[@]}" "${groups[@]}" "dfr:reweight_on=validation --tuned-on nothing" "$heads"
submit digits_photos@2 erm
submit mnist_cifar_small@2 wrn
submit collages_2block@2 "gradient_diversity $select"

# A row of the core suite: its method, its tier, and any flags.
row() {
  local method=$1 tier=$2
  shift 2
  grep -q "^$method,$tier,submitted" <<<"$board" && return
  shortbench benchmark --method "$method" --tier "$tier" --submit "$@" ${flags[@]+"${flags[@]}"}
}
board=$(shortbench table --suite core --format csv --out "$(mktemp -d)")

untuned=(erm swa snapshot_ensemble input_dropout spectral_decoupling augmentation jtt lff xrm
  gradient_penalty param_matched deep_ensemble)
for method in "${untuned[@]}"; do row "$method" blind; done
row lff validated --tuned-on ood_validation  # its range of `memory`
# The defaults of afr, eiil and gradient_diversity were chosen on shifted data, so none is blind.
for method in "${untuned[@]}" afr eiil; do [ "$method" = lff ] || row "$method" validated; done
row gradient_diversity:members=8 validated --tuned-on nothing
for method in "${groups[@]}" lisa coral dfr self_finetuning divdis; do row "$method" informed; done


# The ceilings.
ceiling() { shortbench submit --method erm --dataset "$1" --set "$2" ${flags[@]+"${flags[@]}"}; }
ceiling mnist_cifar_small@2 dataset.spurious_strength=0.1
ceiling mnist_cifar_partial@2 dataset.spurious_strength=0.1
ceiling collages_2block@2 dataset.only_block=cifar
ceiling colored_mnist@2 dataset.colour=random
