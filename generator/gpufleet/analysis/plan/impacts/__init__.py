"""The classifiers: each says what one controller does about the objects that it reads."""
