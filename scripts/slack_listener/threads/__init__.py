"""The stored thread and request, and every transition between their states."""
