"""Node dumps and existing manifests to a spec."""
