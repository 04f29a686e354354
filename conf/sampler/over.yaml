name: over
