"""The MCP client. This package is imported only for an agent that uses an MCP server."""
