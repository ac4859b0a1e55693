"""An output file that survives any interruption, and the log of how far it has come."""
