"""A plan as text, as Markdown for a pull request, and as JSON."""
