"""Results for people to read: tables, curves, graphs and playback."""
