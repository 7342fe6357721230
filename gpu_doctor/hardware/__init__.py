"""What is known about GPU models, architectures, drivers and PyTorch wheels."""
