input_table_spec:
  table_name: log.parquet
  columns:
    state_features:
    - x
    - colour
model:
  ContextualBandit:
    net_builder:
      FullyConnected:
        sizes:
        - 8
num_epochs: 2
trainer_options:
  updates_per_epoch: 100
publisher: []
tuning:
  search_space:
    trainer_param.optimizer.lr:
      grid:
      - 0.01
      - 0.003
  scheduler: fifo
  max_concurrent_trials: 1
