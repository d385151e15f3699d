"""The model with its preprocessing, for use elsewhere: as SQL, rules, an ONNX graph or an MLflow folder."""
