"""The models of the gradual-types paper, in plain torch, for tests, benchmarks and notebooks."""

from shapelab.pytorch.fx.models.language import BertLayer, XGLMLayer
from shapelab.pytorch.fx.models.small import BatchedProduct, OneConvolution, TwoConvolutions
from shapelab.pytorch.fx.models.vision import AlexNet, ResNet50

__all__ = [
    "AlexNet",
    "BatchedProduct",
    "BertLayer",
    "OneConvolution",
    "ResNet50",
    "TwoConvolutions",
    "XGLMLayer",
]
