"""What the agent may ask of the tick."""
