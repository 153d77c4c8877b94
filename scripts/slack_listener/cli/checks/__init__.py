"""The checks behind `doctor`. Each yields findings, and each failure names its fix."""
