"""What runs inside the measured processes. A peer imports nothing of Sparring from here."""
