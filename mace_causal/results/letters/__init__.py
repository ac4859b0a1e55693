"""A result as a letter to the applicant. See docs/letters.md."""
