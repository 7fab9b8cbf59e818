"""Each way of learning, as a loss on the graph and the data that it needs. None names an engine."""
