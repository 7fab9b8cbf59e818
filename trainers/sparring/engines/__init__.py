"""Forward pass, loss gradient and optimiser step: the only code that exists twice."""
