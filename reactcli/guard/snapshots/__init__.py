"""Records what each question changed in the working directory, for `diff` and `undo`."""
