data:
  workers: 0
trainer:
  eval_every: 4
