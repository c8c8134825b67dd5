# An overlay for the nmt_*.yml models: scores of the decoded dev split, with BPE pieces rejoined.
rejoined: &rejoined {postproc_fn: strip_bpe}

metrics:
  - {class: BleuMetricSpec, params: *rejoined}
  - {class: RougeMetricSpec, params: {<<: *rejoined, rouge_type: rouge_1/f_score}}
  - {class: RougeMetricSpec, params: {<<: *rejoined, rouge_type: rouge_2/f_score}}
  - {class: RougeMetricSpec, params: {<<: *rejoined, rouge_type: rouge_l/f_score}}
