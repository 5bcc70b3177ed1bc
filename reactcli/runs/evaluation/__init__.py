"""`eval`: runs a batch whose rows have expectations, then scores, compares and reports the answers."""
