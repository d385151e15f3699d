"""A faint model passes only where the table itself shows something to find."""

import numpy as np
from accident_cases import applicants, divided, spec_of

from hedgerow.evaluation.scored import scored_rows
from hedgerow.review.skill import has_signal


def test_a_column_seldom_seems_to_go_with_labels_that_were_dealt_to_customers_at_random():
    rng = np.random.default_rng(0)
    table = applicants(600, rng).assign(customer_id=[f"C{at}" for at in range(600)])
    made = divided(table.loc[table.index.repeat(5)], spec_of({"split": {"group": "customer_id"}}))
    _, train = next(made.parts)

    def is_found(rows):
        scored = scored_rows(rows, np.full((len(rows), 2), 0.5), made.problem, 0.5)
        return has_signal(rows, scored, made.problem, 0)

    labels = train.groupby("_group")["y"].first()
    dealt = (labels.sample(frac=1, random_state=seed).set_axis(labels.index) for seed in range(100))
    assert is_found(train)
    assert sum(is_found(train.assign(y=train["_group"].map(one))) for one in dealt) <= 3
