"""Servers that another program drives over stdio: `mcp.py` for an MCP host, and `acp.py` for an editor."""
