"""What survives a kill or a power cut, and how long recovery takes."""
