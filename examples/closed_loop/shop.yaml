# Neither folder exists at first: the server makes both.
input_table_spec:
  table_name: logs/decisions
  columns:
    decision_id: decision_id
    state_features: [tier, channel, basket, days_since_order]
  outcomes: {table_name: logs/outcomes, id: outcome_id, window: 48h, values: {reward: sum}}
serve:
  fallback: {no_offer: 0.4, free_shipping: 0.2, ten_off: 0.2, twenty_off: 0.2}
  holdback: 0.2
# To be quick, it trains briefly, keeps the last epoch, and leaves out the sweep.
model: {ContextualBandit: {eval_parameters: {calc_cpe_in_training: false}}}
num_epochs: 3
# Next week's verdict rests on this week's exploration. Less of it would need more shoppers.
serving_options: {exploration: 0.2}
validator: FeatureDrift
publisher: {FileSystemPublisher: {path: registry, name: offers}}
recurring: {schedule: "0 0 * * MON", window: 14d, on_harm: rollback}
