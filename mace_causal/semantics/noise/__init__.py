"""What a row leaves open when the SCM is noisy: scenarios drawn from that, and closed forms."""
