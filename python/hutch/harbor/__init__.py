"""hutch for Harbor: `harbor run -a hutch.harbor:HutchAgent --env hutch.harbor:HutchEnvironment`."""

from hutch.harbor.agent import HutchAgent
from hutch.harbor.environment import HutchEnvironment

__all__ = ["HutchAgent", "HutchEnvironment"]
