"""Inference of interaction graphs from node trajectories: a public namespace, whose functions load on first use."""

from typing import TYPE_CHECKING

__all__ = ["benchmark", "infer", "simulate"]

if TYPE_CHECKING:
    from netmox.api.dynamics import benchmark, infer, simulate
else:  # A type checker that saw `__getattr__` would accept any name.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'netmox.dynamics' has no attribute {name!r}")
        from netmox.api import dynamics

        return getattr(dynamics, name)

    def __dir__() -> list[str]:
        return __all__
