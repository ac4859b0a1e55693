"""What a problem is made of: plain immutable data, with no solver in sight."""
