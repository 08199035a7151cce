"""The tools of Model Context Protocol servers, on the official SDK."""

from toolwire.integrations.mcp.servers import MCPServer, MCPServers

__all__ = ["MCPServer", "MCPServers"]
