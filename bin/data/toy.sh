#!/usr/bin/env bash
# Writes train, dev and test data for a toy task. DATA_TYPE is copy or reverse.
set -euo pipefail

tools="$(dirname "$0")/../tools"
type="${DATA_TYPE:-copy}"
output="${OUTPUT_DIR:-$HOME/nmt_data/toy_$type}"
[ -z "${SENTENCEPIECE:-}" ] || echo "SENTENCEPIECE has no effect: the tokens are left whole." >&2

for split in train:10000 dev:1000 test:1000; do
  "$tools/generate_toy_data.py" --type "$type" --num_examples "${split#*:}" \
    --vocab_size 20 --max_len 20 --output_dir "$output/${split%:*}"
done
for side in sources targets; do
  "$tools/generate_vocab.py" "$output/train/$side.txt" > "$output/train/vocab.$side.txt"
done
echo "The data is in $output"
