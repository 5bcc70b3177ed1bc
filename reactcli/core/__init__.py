"""What every layer speaks: messages, events and errors, and a little plumbing."""
