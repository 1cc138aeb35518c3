input_table_spec:
  table_name: log.parquet
  columns:
    state_features:
    - stage
    - invested
    - side
model:
  DiscreteDQN:
    net_builder:
      FullyConnected:
        sizes:
        - 8
    eval_parameters:
      calc_cpe_in_training: false
num_epochs: 1
trainer_options:
  updates_per_epoch: 600
validator:
  Guardrail:
    metric: invested
    direction: at_most
    bound: 2
publisher:
- FileSystemPublisher:
    path: registry
    name: offers
- MLflowPublisher:
    tracking_uri: http://assay:made-up-password@127.0.0.1:9
