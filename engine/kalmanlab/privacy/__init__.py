"""Release measurements so that a receiver learns the public part of the state, not the private."""

from kalmanlab.privacy.compression import Compression, Sweep, compress, sweep

__all__ = ["Compression", "Sweep", "compress", "sweep"]
