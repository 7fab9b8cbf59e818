"""Unity ML-Agents scenes as Sparring games, and the `sparring-learn` command."""
