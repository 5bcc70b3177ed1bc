"""The sources of the tools that a user defines: Python, commands, MCP servers, sub-agents and skills."""
