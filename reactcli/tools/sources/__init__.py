"""Where the user's own tools come from: Python, commands and MCP servers."""
