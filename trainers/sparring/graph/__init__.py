"""Networks and losses as a small static graph, which engines run and exporters translate."""
