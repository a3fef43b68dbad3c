"""What a distance is: its names and settings, and the one scorer that measures it."""
