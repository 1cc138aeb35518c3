input_table_spec:
  table_name: /tmp/tmprub52rnp/discrete.parquet
  columns:
    mdp_id:
    unit_id:
    sequence_number:
    timestamp:
    action:
    action_probability:
    possible_actions:
    reward:
    terminal:
    policy_version:
    state_features:
    - stage
    - invested
    - side
    next_state_features:
  engine:
    DuckDB: {}
  file_options:
    format:
    separator:
    decimal_mark: .
    encoding:
    skip_rows:
    missing_words:
    timestamp_format:
    text_columns: []
  row_filter:
  episode_end:
  table_sample:
  eval_table_sample:
  test_table_sample:
  split_seed: 0
  split_by_time:
  folds:
  eval_table:
  test_table:
  further_eval_tables: {}
  staging_path:
model:
  DiscreteCRR:
    eval_parameters:
      calc_cpe_in_training: false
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
      rl:
        gamma: 0.9
        use_seq_num_diff_as_time_diff: false
        time_diff_unit_length: 1.0
        target_update_rate: 0.1
        multi_steps: 1
      beta: 0.15
      max_weight: 20.0
      q_network_optimizer:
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
      actor_network_optimizer:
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
    actor_net_builder:
      FullyConnected:
        sizes:
        - 8
        activations:
        - relu
        use_layer_norm: false
        dropout_ratio: 0.0
    critic_net_builder:
      FullyConnected:
        sizes:
        - 8
        activations:
        - relu
        use_layer_norm: false
        dropout_ratio: 0.0
num_epochs: 1
seed: 0
use_gpu:
reward_options:
  custom_reward_expression:
  metric_reward_values:
reader_options:
  minibatch_size: 512
resource_options:
  cpu:
  gpu:
  memory:
trainer_options:
  updates_per_epoch: 20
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
    path: /tmp/tmprub52rnp/registry
    name: DiscreteCRR
    require_approval: false
    keep:
prediction_splits:
- test
recurring:
