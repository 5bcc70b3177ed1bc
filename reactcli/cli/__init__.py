"""The command line. To keep startup fast, each command imports its dependencies only when it runs."""
