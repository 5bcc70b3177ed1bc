"""`eval`: a batch whose rows say what is right, and the ways to score, compare and report it."""
