"""What the drivers of every subject need to use a pretrained model."""
