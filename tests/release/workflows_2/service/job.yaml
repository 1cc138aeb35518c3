input_table_spec:
  table_name: log
  columns:
    state_features:
    - x
    decision_id: decision_id
  cross_fit:
    folds: 2
  outcomes:
    table_name: outcomes
    id: event
    window: 1h
    values:
      reward: sum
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
budget:
  costs:
    right: 1
  at_most: 0.6
serve:
  fallback:
    left: 0.5
    right: 0.5
  holdback: 0.2
recurring:
  schedule: 0 0 * * *
