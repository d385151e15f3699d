import pytest

from hedgerow.review.gates import broken_gates
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.spec import Gate


@pytest.mark.parametrize("value", [0.3, 0.1 + 0.2, 0.2, 0.0])
def test_a_figure_within_or_on_its_bounds_passes(value):
    assert broken_gates({"brier": Gate(min=0, max=0.3)}, {"brier": Figure(value=value)}) == []


def test_each_broken_gate_is_named_with_digits_that_show_it():
    gates = {"roc_auc": Gate(min=0.7), "recall": Gate(min=0.1), "log_loss": Gate(max=0)}
    figures = {
        "roc_auc": Figure(value=0.699962),
        "recall": Figure(value=0.5),
        "log_loss": Figure(value=1 / 3),
    }
    assert broken_gates(gates, figures) == [
        "ROC AUC on the validation rows is 0.69996, below the 0.7 that review.gates.roc_auc.min asks for.",
        "Log loss on the validation rows is 0.3333, above the 0 that review.gates.log_loss.max asks for.",
    ]


@pytest.mark.parametrize(
    ("figures", "why"),
    [
        ({}, "There are no validation rows."),
        ({"rmse": Figure(value=1)}, "KS does not apply to this target."),
        ({"ks": Figure(reason="One class.")}, "One class."),
    ],
)
def test_a_gate_that_cannot_be_measured_is_broken(figures, why):
    reasons = broken_gates({"ks": Gate(min=0)}, figures)
    assert reasons == [f"review.gates.ks cannot be checked, so it counts as broken. {why}"]
