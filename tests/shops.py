"""A spec that asks which of a shop's customers will stop."""

import yaml
from pipelines import ONE_TREE, command_here

QUERY = {"url_env": "SHOP", "query": "select * from orders"}


def write_churn(folder, source=QUERY, within="14d", **sections):
    data = {
        "related": {"orders": {"source": source, "key": "customer", "time": "ordered", "windows": ["60d"]}},
        "snapshots": {"of": "orders", "every": "2w", "active_within": "90d"},
        "outcome": {"of": "orders", "within": within, "value": "count(*) = 0"},
        "target": "quiet",
    }
    (folder / "churn.yaml").write_text(yaml.safe_dump({"data": data, "search": ONE_TREE} | sections))
    return folder / "churn.yaml"


def succeeds(*arguments):
    done = command_here(*arguments)
    assert done.returncode == 0, done
    return done.stdout
