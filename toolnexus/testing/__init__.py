"""A scripted model for your own tests: in this process, or on loopback in any style."""

from .model import ScriptedModel, call

__all__ = ["ScriptedModel", "call"]
