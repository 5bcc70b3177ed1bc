"""Settings, tools.toml and trust: everything that is read before a question is asked."""
