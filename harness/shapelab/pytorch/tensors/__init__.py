"""Tensor ops on real and fake PyTorch tensors, and the lazy size IR on TorchScript."""
