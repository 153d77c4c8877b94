"""The `pull_request` tool: the tick pushes a thread's commits, and proposes them."""
