"""SBX's side: Stable-Baselines3's interface, on JAX."""

import sbx
from flax import linen

from contest.sides.with_sb3 import main

if __name__ == "__main__":
    main(sbx, {"tanh": linen.tanh, "relu": linen.relu})
