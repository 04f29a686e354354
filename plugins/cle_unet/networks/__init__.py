"""CLE-UNet as published, and its compact variant."""
