"""The Prefect flows: `hedgerow.flows.pipeline.pipeline` trains a model, and `replay.replay` repeats a run."""
