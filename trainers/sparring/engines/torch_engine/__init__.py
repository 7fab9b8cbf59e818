"""The general engine, and the oracle for the compiled one. Importing its modules loads torch."""
