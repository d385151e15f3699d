# Which of 1,000 loans go bad?
data:
  source: german_credit.csv
  target: creditability
  positive: bad
decision:
  # The table's own cost matrix: a bad loan granted costs five times a good one refused.
  costs: {false_positive: 1, false_negative: 5}
