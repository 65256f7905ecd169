"""What a change to the specs will do to each cluster."""
