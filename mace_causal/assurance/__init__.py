"""Further questions about a row or a result: alternatives, scores, certificates and verification."""
