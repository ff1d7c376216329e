"""hutch for Harbor: `harbor run -a hutch.harbor:HutchAgent`."""

from hutch.harbor.agent import HutchAgent

__all__ = ["HutchAgent"]
