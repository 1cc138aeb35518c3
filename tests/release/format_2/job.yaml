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
publisher:
  FileSystemPublisher:
    path: registry
    name: offers
