"""Says what harm a recovered server has, by the snapshots that an uncrashed run passes through.

It reads no server, so every way of running gets the same answer, and tests take milliseconds.
"""
