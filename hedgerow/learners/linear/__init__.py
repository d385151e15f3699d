"""Linear, logistic and softmax models."""
