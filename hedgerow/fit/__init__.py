"""From the winner of the search to the model that is stored."""
