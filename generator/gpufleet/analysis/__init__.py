"""Commands that read specs or output and report on them."""
