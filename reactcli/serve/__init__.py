"""Front ends that another program drives over stdio: an MCP host, or an editor."""
