input_table_spec:
  table_name: log
  columns:
    state_features: [tier, channel, basket, days_since_order]
# To be quick, it trains briefly, keeps the last epoch, and leaves out the sweep.
model: {ContextualBandit: {eval_parameters: {calc_cpe_in_training: false}}}
num_epochs: 3
# Next week's verdict rests on this week's exploration. Less of it would need more shoppers.
serving_options: {exploration: 0.2}
validator: FeatureDrift
publisher: {FileSystemPublisher: {path: registry, name: offers}}
recurring: {schedule: "0 0 * * MON", window: 14d, reward_delay: "0"}
