"""What a query returns, and how it reads and looks."""
