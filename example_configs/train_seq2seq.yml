# An overlay for the nmt_*.yml models: batches by source length, and reports as training goes.
buckets: [10, 20, 30, 40]
hooks:
  - class: PrintModelAnalysisHook
  - class: TrainSampleHook
    params: {every_n_steps: 1000}
