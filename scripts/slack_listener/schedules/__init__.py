"""Work that is set for later: once, or again and again."""
