"""What a feature's `importing` is written with: the site, the draft of its spec, and steps."""
