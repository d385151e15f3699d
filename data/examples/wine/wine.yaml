# A taster's mark from a wine's chemistry. Many rows are copies of others, and hedgerow keeps them together.
data:
  source: wine_quality.csv
  target: quality
  task: regression
