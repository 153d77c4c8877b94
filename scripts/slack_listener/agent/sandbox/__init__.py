"""Where a thread's shell, editor and local MCP servers run. `box.Sandbox` is the way in."""
