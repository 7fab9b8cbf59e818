"""The bridge between Sparring and .NET, in both directions."""
