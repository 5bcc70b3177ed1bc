"""What each question changed in the working folder, kept so that it can be shown and put back."""
