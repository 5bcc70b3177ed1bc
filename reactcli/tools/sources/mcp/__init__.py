"""The MCP client. It is imported only for an agent that has a server."""
