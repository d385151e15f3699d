# Which customers will order nothing in the next 60 days? The order log is all that it takes.
data:
  related:
    orders: {source: orders.csv, key: customer, time: ordered, id: order_id}
  snapshots: {of: orders, every: 1mo, active_within: 120d}
  outcome: {of: orders, within: 60d, value: count(*) = 0}
  target: churned
search:
  effort: quick
