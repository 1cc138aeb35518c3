input_table_spec:
  table_name: /tmp/tmpgyxlgu24/discrete.parquet
  columns:
    decision_id:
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
    - stage
    - invested
    - side
    next_state_features:
  outcomes:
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
        Auto: {}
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
      Dueling:
        sizes:
        - 128
        - 64
        activations:
        - relu
        use_layer_norm: false
        dropout_ratio: 0.0
num_epochs:
seed: 0
use_gpu:
reward_options:
  custom_reward_expression:
  metric_reward_values:
budget:
reader_options:
  minibatch_size:
resource_options:
  cpu:
  gpu:
  memory:
trainer_options:
  updates_per_epoch:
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
- NoValidation: {}
publisher:
- FileSystemPublisher:
    path: /tmp/tmpgyxlgu24/registry
    name: Auto
    job: /tmp/tmpgyxlgu24/Auto.json
    require_approval: false
    keep:
prediction_splits:
- test
report_options:
  unit:
  monthly_volume:
  reward_worth: 1.0
recurring:
serve:
