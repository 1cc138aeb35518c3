input_table_spec:
  table_name: /tmp/tmp686vb0xz/log
  columns:
    decision_id: decision_id
    mdp_id:
    unit_id:
    sequence_number:
    timestamp:
    action:
    action_probability:
    possible_actions:
    candidate:
    slate_id:
    position:
    position_probability:
    reward:
    terminal:
    truncated:
    sample_weight:
    policy_version:
    held_back_from:
    holdback_share:
    state_features:
    - x
    next_state_features:
  outcomes:
    table_name: /tmp/tmp686vb0xz/outcomes
    match: decision_id
    match_column:
    id: event
    timestamp: timestamp
    window: 1h
    values:
      reward: sum
    until:
    file_options:
      format:
      separator:
      decimal_mark:
      encoding:
      skip_rows:
      sheet:
      missing_words:
      timestamp_format:
      text_columns: []
      optional_columns: []
  item_table:
  engine:
    DuckDB: {}
  file_options:
    format:
    separator:
    decimal_mark:
    encoding:
    skip_rows:
    sheet:
    missing_words:
    timestamp_format:
    text_columns: []
    optional_columns: []
  row_filter:
  traffic_split:
  weights_are_counts: false
  episodes_from_row_order: false
  episode_end:
  filter_gaps:
  action_aliases: {}
  exact_columns: []
  table_sample:
  eval_table_sample:
  test_table_sample:
  split_seed: 0
  split_by_time:
  cross_fit:
    folds: 2
  folds:
  eval_table:
  test_table:
  test_table_is_new: false
  further_eval_tables: {}
  staging_path:
model:
  ContextualBandit:
    eval_parameters:
      calc_cpe_in_training: true
    preprocessing_options:
      num_samples: 100000
      max_unique_enum_values: 10
      min_category_count: 5
      max_categories: 10000
      quantile_size: 20
      skip_box_cox: false
      skip_quantiles: false
      feature_overrides: {}
      normalization_files: {}
    trainer_param:
      method:
        RewardRegression:
          cql_weight: 0.0
          sparsity_weight: 1.0
      optimizer:
        AdamW:
          lr: 0.004
          lr_schedulers:
          - CosineDecay:
              end_factor: 0.0
          betas:
          - 0.9
          - 0.999
          eps: 1e-08
          amsgrad: false
          weight_decay:
      actions: []
    net_builder:
      FullyConnected:
        sizes:
        - 8
        activations:
        - relu
        use_layer_norm: false
        dropout_ratio: 0.0
num_epochs: 2
seed: 0
use_gpu:
reward_options:
  custom_reward_expression:
  metric_reward_values:
budget:
  costs:
    right: 1.0
  at_most: 0.6
  tolerance: 0.1
reader_options:
  minibatch_size:
resource_options:
  cpu:
  gpu:
  memory:
trainer_options:
  updates_per_epoch: 100
  accelerator: auto
  devices:
  num_nodes: 1
  strategy: auto
  precision: 32-true
  gradient_clip_val:
  gradient_clip_algorithm: norm
  accumulate_grad_batches: 1
  early_stopping:
  deterministic: false
  find_learning_rate: false
  find_batch_size: false
  profiler:
serving_options:
  exploration:
  temperature:
  formats:
  - torchscript
  reagent_signature: false
tuning:
warmstart_path:
validator:
- ServingCheck: {}
- PolicyImprovement:
    baseline: logged
    confidence: 0.95
    min_lift: 0.0
    require_propensities: true
    accept_findings: []
publisher:
- FileSystemPublisher:
    path: /tmp/tmp686vb0xz/registry
    name: offers
    job: /tmp/tmp686vb0xz/job.yaml
    require_approval: false
    keep:
prediction_splits:
- test
report_options:
  unit:
  monthly_volume:
  reward_worth: 1.0
recurring:
  schedule: 0 0 * * *
  timezone: UTC
  window:
  reward_delay:
  min_episodes: 100
  warm_start: false
  on_harm: alert
  webhook:
  webhook_format: auto
  path:
  keep_runs: 7
serve:
  fallback:
    left: 0.5
    right: 0.5
  holdback: 0.2
  max_request_bytes: 1048576
