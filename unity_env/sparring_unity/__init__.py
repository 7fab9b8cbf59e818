"""Unity ML-Agents scenes as Sparring games, and the `sparring-learn` command.

Importing this package also makes `mlagents_envs` importable on current Python and protobuf.
"""

from sparring_unity import compat

compat.install()
