# Ten loan decisions, few enough to check the tree by hand. Every row is fitted, so there is no score.
data:
  source: loans.csv
  target: Decision
  positive: Approve
split: {validation: 0, test: 0}
search:
  families: [tree]
  tree: {max_depth: [3], min_leaf: [1], criterion: [entropy], splits: [multiway]}
