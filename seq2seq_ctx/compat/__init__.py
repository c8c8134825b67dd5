"""tf-seq2seq's names, pipelines, hooks and tasks, over the same trainer and search."""
